//! Columns of Python objects and of NumPy's text.

use std::hash::Hash;

use foldhash::HashMap;
use numpy::ndarray::Array1;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use sapwood::table::Scalar;
use sapwood::{RawColumn, Table};

use super::reduce;
use crate::error::DataTypeError;

/// Below this many rows, finding the distinct strings costs more than it saves.
const ROWS_WORTH_CODING: usize = 16;

pub(super) fn column(values: &Bound<'_, PyList>) -> PyResult<RawColumn<'static>> {
    if values.len() >= ROWS_WORTH_CODING
        && let Some(coded) = strings(values)
    {
        return Ok(coded);
    }
    values
        .iter()
        .map(|value| scalar(&value, false))
        .collect::<PyResult<_>>()
        .map(RawColumn::Scalars)
}

/// The short way for one row of plain values under text keys, which is what a server predicts.
pub(super) fn row(values: &Bound<'_, PyDict>) -> Option<Table<'static>> {
    let mut columns = Vec::with_capacity(values.len());
    for (name, value) in values {
        let name = name.cast_exact::<PyString>().ok()?.to_str().ok()?.to_owned();
        columns.push((name, RawColumn::Scalars(vec![plain_scalar(&value).ok()??])));
    }
    Table::from_columns(columns).ok()
}

/// A column of strings and missing values, with each distinct string copied once.
fn strings(values: &Bound<'_, PyList>) -> Option<RawColumn<'static>> {
    let objects: Vec<_> = values.iter().collect();
    let mut coder = Coder::default();
    for object in &objects {
        match object.cast::<PyString>() {
            Ok(text) => coder.push(text.to_str().ok()?),
            Err(_) if is_missing(&scalar(object, false).ok()?) => coder.codes.push(-1),
            Err(_) => return None,
        }
    }
    (!coder.distinct.is_empty()).then(|| coder.finish(String::from))
}

fn is_missing(value: &Scalar<'_>) -> bool {
    matches!(value, Scalar::Missing) || matches!(value, Scalar::Float(number) if number.is_nan())
}

/// NumPy's `U` type: `width` code points a row, padded with zeros.
pub(super) fn fixed_width_text(characters: &[u32], width: usize) -> RawColumn<'static> {
    let mut coder = Coder::default();
    characters.chunks_exact(width).for_each(|row| coder.push(row));
    coder.finish(|row| {
        let length = row.iter().rposition(|&code| code != 0).map_or(0, |last| last + 1);
        let decode = |&code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
        row[..length].iter().map(decode).collect()
    })
}

#[derive(Default)]
struct Coder<K> {
    codes: Vec<i32>,
    distinct: Vec<K>,
    positions: HashMap<K, i32>,
}

impl<K: Copy + Eq + Hash> Coder<K> {
    fn push(&mut self, key: K) {
        let code = self.positions.entry(key).or_insert_with(|| {
            self.distinct.push(key);
            self.distinct.len() as i32 - 1
        });
        self.codes.push(*code);
    }

    fn finish(self, text: impl Fn(K) -> String) -> RawColumn<'static> {
        let categories = self.distinct.into_iter().map(|key| Scalar::Text(text(key).into()));
        RawColumn::Coded {
            codes: Array1::from(self.codes).into(),
            categories: Box::new(RawColumn::Scalars(categories.collect())),
            has_own_codes: false,
        }
    }
}

fn scalar(object: &Bound<'_, PyAny>, in_list: bool) -> PyResult<Scalar<'static>> {
    if let Some(plain) = plain_scalar(object)? {
        return Ok(plain);
    }
    let (tag, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) =
        reduce(intern!(object.py(), "scalar"), object)?.extract()?;
    match tag.extract()? {
        "time" => Ok(Scalar::Time(value.extract()?)),
        "duration" => Ok(Scalar::Duration(value.extract()?)),
        "list" if !in_list => {
            let items = value.try_iter()?.map(|item| scalar(&item?, true));
            items.collect::<PyResult<_>>().map(Scalar::List)
        }
        _ => plain_scalar(&value)?.ok_or_else(|| {
            let found = object.get_type().name().map_or("value".into(), |name| name.to_string());
            let hint =
                if found.starts_with("complex") { " (Complex data not supported)" } else { "" };
            DataTypeError::new_err(format!(
                "holds a {found}, but each argument must be a string, a number, a time, or a flat \
                 list of those{hint}"
            ))
        }),
    }
}

fn plain_scalar(object: &Bound<'_, PyAny>) -> PyResult<Option<Scalar<'static>>> {
    Ok(Some(if let Ok(number) = object.cast::<PyFloat>() {
        Scalar::Float(number.value())
    } else if let Ok(text) = object.cast::<PyString>() {
        Scalar::Text(text.to_string_lossy().into_owned().into())
    } else if object.is_none() {
        Scalar::Missing
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Scalar::Bool(flag.is_true())
    } else if object.is_instance_of::<PyInt>() {
        object.extract().map(Scalar::Integer).or_else(|_| object.extract().map(Scalar::Float))?
    } else {
        return Ok(None);
    }))
}
