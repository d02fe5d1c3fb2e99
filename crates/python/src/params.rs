//! Parameters between Python and their declarations.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyString};
use sapwood::{Params, Threads, Value};

use crate::error::{ParameterError, exception};

/// Each parameter's name, what it accepts, its default and its description.
#[pyfunction]
pub fn declarations() -> Vec<(&'static str, String, Option<String>, &'static str)> {
    let describe = |declared: &sapwood::Declaration| {
        let default = declared.default().map(|value| value.to_string());
        (declared.name, declared.accepts(), default, declared.description())
    };
    Params::DECLARATIONS.iter().map(describe).collect()
}

/// Refuses an unknown name, suggesting the nearest.
#[pyfunction]
pub fn check_parameter_name(name: &str) -> PyResult<()> {
    Params::declaration(name).map(drop).map_err(exception)
}

pub fn from_dict(values: &Bound<'_, PyDict>) -> PyResult<Params> {
    let mut params = Params::default();
    for (name, object) in values {
        set(&mut params, name.extract()?, &object)?;
    }
    Ok(params)
}

/// The threads that `n_jobs` asks for.
pub fn threads(n_jobs: Option<&Bound<'_, PyAny>>) -> PyResult<Threads> {
    let mut params = Params::default();
    // This runs for each predicted row, so the usual counts skip the lookup by name.
    match n_jobs.map(|it| (it, it.cast_exact::<PyInt>().map(|it| it.extract()))) {
        Some((_, Ok(Ok(count @ -1..=64)))) => params.n_jobs = Some(count),
        Some((other, _)) => set(&mut params, "n_jobs", other)?,
        None => {}
    }
    Ok(params.threads())
}

pub fn set(params: &mut Params, name: &str, object: &Bound<'_, PyAny>) -> PyResult<()> {
    // A flat list of columns could mean one group or a group for each.
    let is_list = |value: &Value| matches!(value, Value::List(_));
    let is_clear = |value: &Value| match value {
        _ if name != "interaction_constraints" => true,
        Value::List(groups) => groups.iter().all(is_list),
        _ => false,
    };
    let Some(value) = to_value(object, 0).filter(is_clear) else {
        let accepted = Params::declaration(name).map_err(exception)?.accepts();
        let message = format!("parameter `{name}` must be {accepted}, not {}", object.repr()?);
        return Err(ParameterError::new_err(message));
    };
    params.set(name, &value).map_err(exception)
}

/// An argument that counts from 0. PyO3 would refuse a negative one with an `OverflowError`.
pub fn not_negative<T: TryFrom<i64>>(name: &str, value: i64) -> PyResult<T> {
    let refusal = |_| ParameterError::new_err(format!("`{name}` must be at least 0, not {value}"));
    T::try_from(value).map_err(refusal)
}

pub fn to_value(object: &Bound<'_, PyAny>, depth: u32) -> Option<Value> {
    let inner = |object: &Bound<'_, PyAny>| to_value(object, depth + 1);
    if depth > 4 || object.is_instance_of::<PyBytes>() {
        None
    } else if object.is_instance_of::<PyString>() {
        object.extract().ok().map(Value::Text)
    } else if let Ok(entries) = object.cast::<PyDict>() {
        let entries = entries.iter().map(|(key, value)| Some((inner(&key)?, inner(&value)?)));
        entries.collect::<Option<_>>().map(Value::Map)
    } else if let Ok(items) = object.try_iter() {
        // An iterator would be found empty by the next fit.
        let reusable = object.len().is_ok();
        let items = reusable.then(|| items.map(|item| inner(&item.ok()?)).collect::<Option<_>>());
        items.flatten().map(Value::List)
    } else if let Ok(flag) = object.extract() {
        Some(Value::Bool(flag))
    } else if let Ok(integer) = object.extract::<i128>() {
        Some(
            i64::try_from(integer)
                .map_or_else(|_| Value::Text(integer.to_string()), Value::Integer),
        )
    } else if let Ok(number) = object.extract() {
        Some(Value::Float(number))
    } else {
        let path: std::path::PathBuf = object.extract().ok()?;
        path.into_os_string().into_string().ok().map(Value::Text)
    }
}

pub fn to_dict<'py>(py: Python<'py>, params: &Params) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in params.values() {
        dict.set_item(name, to_object(py, &value)?)?;
    }
    Ok(dict)
}

pub fn to_object<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Bool(value) => value.into_bound_py_any(py),
        Value::Integer(value) => value.into_bound_py_any(py),
        Value::Float(value) => value.into_bound_py_any(py),
        Value::Text(value) => value.into_bound_py_any(py),
        Value::List(items) => {
            let items = items.iter().map(|item| to_object(py, item));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Map(entries) => {
            let dict = PyDict::new(py);
            for (key, value) in entries {
                dict.set_item(to_object(py, key)?, to_object(py, value)?)?;
            }
            Ok(dict.into_any())
        }
    }
}
