//! An op as a dict of its settings, and a Python function as an op.

use std::any::Any;
use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyString};
use sapwood::ops::arrow_array::ArrayRef;
use sapwood::ops::toml::{Table, Value};
use sapwood::ops::{Batch, BoxedError, CustomOp, Error, Op, State};

use super::arrays;
use crate::error::{ParameterError, exception};
use crate::input::Lender;

/// The entry of a custom op's dict that holds its code.
const FUNCTION: &str = "function";

/// An error of ops that are not a model's, and so not a parameter by name.
pub(super) fn refusal(error: Error) -> PyErr {
    match error {
        Error::Definition(problem) => ParameterError::new_err(problem),
        other => exception(other),
    }
}

pub(super) fn op(spec: &Bound<'_, PyDict>) -> PyResult<Op> {
    let (function, settings) = (spec.get_item(FUNCTION)?, spec.copy()?);
    settings.call_method1("pop", (FUNCTION, spec.py().None()))?;
    let mut code = |name: &str| {
        Some(Arc::new(Function { name: name.into(), function: function.clone()?.unbind() }) as _)
    };
    let table = table(&settings)?;
    let name = table.get("op").and_then(Value::as_str).unwrap_or_default().to_owned();
    Op::from_toml(table, &mut code).map_err(|error| refusal(error.within(name)))
}

fn table(dict: &Bound<'_, PyDict>) -> PyResult<Table> {
    dict.iter().map(|(name, entry)| Ok((name.extract()?, value(&entry)?))).collect()
}

fn value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if let Ok(truth) = object.cast::<PyBool>() {
        truth.is_true().into()
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(items) = object.cast::<PyList>() {
        Value::Array(items.iter().map(|item| value(&item)).collect::<PyResult<_>>()?)
    } else if let Ok(entries) = object.cast::<PyDict>() {
        table(entries)?.into()
    } else {
        let unusable =
            |_| ParameterError::new_err(format!("an op cannot take the value {object:?}"));
        Value::Integer(object.extract().map_err(unusable)?)
    })
}

fn object<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Boolean(truth) => truth.into_bound_py_any(py),
        Value::Integer(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::String(text) => text.into_bound_py_any(py),
        Value::Datetime(time) => time.to_string().into_bound_py_any(py),
        Value::Array(items) => items
            .iter()
            .map(|it| object(py, it))
            .collect::<PyResult<Vec<_>>>()?
            .into_bound_py_any(py),
        Value::Table(entries) => dict(py, entries).map(Bound::into_any),
    }
}

fn dict<'py>(py: Python<'py>, table: &Table) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    table.iter().try_for_each(|(name, value)| dict.set_item(name, object(py, value)?))?;
    Ok(dict)
}

pub fn specs<'py>(py: Python<'py>, ops: &[Op]) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let spec = |op: &Op| {
        let spec = dict(py, &op.to_toml())?;
        if let Some(function) = op.as_custom().and_then(|custom| function_of(&**custom)) {
            spec.set_item(FUNCTION, function)?;
        }
        Ok(spec)
    };
    ops.iter().map(spec).collect()
}

pub fn function_of(custom: &dyn CustomOp) -> Option<&Py<PyAny>> {
    (custom as &dyn Any).downcast_ref::<Function>().map(|it| &it.function)
}

/// A function of the user's, which `sapwood.ops._call` calls.
pub struct Function {
    pub name: String,
    pub function: Py<PyAny>,
}

impl CustomOp for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn apply(
        &self,
        inputs: &[ArrayRef],
        _: usize,
        state: &State<'_>,
    ) -> Result<Vec<ArrayRef>, BoxedError> {
        let call = |py: Python<'_>| -> PyResult<Vec<ArrayRef>> {
            let inputs = inputs.iter().map(|array| arrays::to_numpy(py, array.clone()));
            let arguments = (
                &self.function,
                inputs.collect::<PyResult<Vec<_>>>()?,
                state.mode.name(),
                state.ds_id,
            );
            let forms = py.import("sapwood.ops")?.call_method1("_call", arguments)?;
            let lender = Lender::default();
            let owned = |form: PyResult<Bound<'_, PyAny>>| {
                let mut batch = Batch::default();
                batch.insert("result", arrays::column(&form?, &lender)?);
                batch.array("result").map_err(exception)
            };
            forms.try_iter()?.map(owned).collect()
        };
        // A daemon thread may still be here when the interpreter shuts down.
        Ok(Python::try_attach(call).ok_or("the interpreter is shutting down")??)
    }
}
