//! Ids between Python and Rust.

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use sapwood::Level;
use sapwood::retriever::Found;

use crate::error::DataTypeError;
use crate::model::level_object;

pub type Object<'py> = Bound<'py, PyAny>;

fn refusal(object: &Object<'_>, wanted: &str) -> PyErr {
    let found = object.get_type().name().map_or("value".into(), |name| name.to_string());
    DataTypeError::new_err(format!("{wanted}, not {found}"))
}

/// One id. A missing one is NaN, which is no item.
pub fn id(object: &Object<'_>) -> PyResult<Level> {
    if object.is_instance_of::<PyInt>() {
        return object
            .extract()
            .map(Level::Integer)
            .or_else(|_| Ok(Level::Text(object.str()?.to_string())));
    } else if let Ok(text) = object.cast::<PyString>() {
        return Ok(Level::Text(text.to_string_lossy().into_owned()));
    } else if let Ok(number) = object.cast::<PyFloat>() {
        return Ok(Level::Float(number.value()));
    } else if object.is_none() {
        return Ok(Level::Float(f64::NAN));
    } else if let Ok(number) = object.extract::<i64>() {
        return Ok(Level::Integer(number));
    }
    let reduced = object.py().import("sapwood._input")?.call_method1("scalar", (object,))?;
    match reduced.extract::<(String, Object<'_>)>()? {
        (tag, plain) if tag == "plain" && !plain.is(object) => id(&plain),
        _ => Err(refusal(object, "an id must be an integer or a string")),
    }
}

/// The elements of an ordered collection that is not text.
fn elements<'py>(object: &Object<'py>, wanted: &str) -> PyResult<Vec<Object<'py>>> {
    let py = object.py();
    if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        return object.try_iter()?.collect();
    }
    let is_unfit = object.is_instance_of::<PyString>()
        || object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyDict>();
    if is_unfit || object.hasattr(intern!(py, "columns"))? {
        return Err(refusal(object, wanted));
    }
    // Arrays and series give plain values this way, and far sooner.
    let method =
        ["tolist", "to_list", "to_pylist"].into_iter().find_map(|name| object.getattr(name).ok());
    let listed = method.map(|method| method.call0()).transpose()?;
    listed.as_ref().unwrap_or(object).try_iter().map_err(|_| refusal(object, wanted))?.collect()
}

/// A collection of ids, which an error calls `name`.
pub fn ids(object: &Object<'_>, name: &str) -> PyResult<Vec<Level>> {
    if let Ok(array) = object.cast_exact::<PyArray1<i64>>() {
        return Ok(array.readonly().as_array().iter().copied().map(Level::Integer).collect());
    }
    elements(object, &format!("{name} must be a list of ids"))?.iter().map(id).collect()
}

/// A collection of collections of ids.
pub fn id_lists(object: &Object<'_>, name: &str) -> PyResult<Vec<Vec<Level>>> {
    if let Ok(array) = object.cast_exact::<PyArray2<i64>>() {
        let array = array.readonly();
        return Ok(array
            .as_array()
            .rows()
            .into_iter()
            .map(|row| row.iter().copied().map(Level::Integer).collect())
            .collect());
    }
    let (lists, each) = (
        elements(object, &format!("{name} must be a list of lists of ids"))?,
        format!("each of {name}"),
    );
    lists
        .iter()
        .map(|list| if list.is_none() { Ok(Vec::new()) } else { ids(list, &each) })
        .collect()
}

/// Whether these ids fit an array of integers.
pub fn are_whole(ids: &[Level]) -> bool {
    ids.iter().all(|id| matches!(id, Level::Integer(_)))
}

/// An array of integers if `whole` and none is absent, and otherwise of objects.
pub fn id_array<'py, 'i>(
    py: Python<'py>,
    ids: impl Iterator<Item = Option<&'i Level>> + Clone,
    whole: bool,
) -> PyResult<Object<'py>> {
    let integer = |id: Option<&Level>| {
        if let Some(&Level::Integer(number)) = id { Some(number) } else { None }
    };
    if let Some(integers) =
        whole.then(|| ids.clone().map(integer).collect::<Option<Vec<_>>>()).flatten()
    {
        return Ok(integers.into_pyarray(py).into_any());
    }
    let objects =
        ids.map(|id| id.map_or(Ok(py.None()), |id| level_object(py, id).map(Bound::unbind)));
    Ok(objects.collect::<PyResult<Vec<_>>>()?.into_pyarray(py).into_any())
}

/// Items and scores as (requests, width). A row that runs short ends in `None` and -inf.
pub fn found_arrays<'py>(
    py: Python<'py>,
    found: &[Found<'_>],
    width: usize,
    whole: bool,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let cells = found.iter().flat_map(|found| (0..width).map(|at| found.get(at)));
    let shape = (found.len(), width);
    let items = id_array(py, cells.map(|cell| cell.map(|it| it.0)), whole)?;
    let scores = Array2::from_shape_fn(shape, |(row, at)| {
        found[row].get(at).map_or(f64::NEG_INFINITY, |it| it.1.into())
    });
    Ok((items.call_method1(intern!(py, "reshape"), shape)?, scores.into_pyarray(py).into_any()))
}
