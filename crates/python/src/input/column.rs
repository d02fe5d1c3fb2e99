//! One column.

use numpy::ndarray::{ArrayView1, Ix1, Ix2};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use sapwood::RawColumn;
use sapwood::table::TimeUnit;

use super::{Lender, arrow, objects};
use crate::error::InternalError;

pub(super) fn unexpected(form: &Bound<'_, PyAny>) -> PyErr {
    InternalError::new_err(format!("a bug in Sapwood: unexpected form of data {}", form.get_type()))
}

/// Converts a result of `sapwood._input.column`.
pub fn column<'a>(form: &Bound<'_, PyAny>, lender: &'a Lender) -> PyResult<RawColumn<'a>> {
    if let Ok(values) = form.cast_exact::<PyList>() {
        return objects::column(values);
    }
    let Ok(parts) = form.cast_exact::<PyTuple>() else {
        return numbers(form, lender).ok_or_else(|| unexpected(form));
    };
    let (tag, data) = (parts.get_item(0)?, parts.get_item(1)?);
    let ticks = || lender.view::<i64, Ix1>(&data).ok_or_else(|| unexpected(&data));
    let unit = || time_unit(&parts.get_item(2)?);
    Ok(match tag.extract()? {
        "times" => RawColumn::Times(ticks()?.into(), unit()?),
        "durations" => RawColumn::Durations(ticks()?.into(), unit()?),
        "coded" => RawColumn::Coded {
            codes: lender.view::<i32, Ix1>(&data).ok_or_else(|| unexpected(&data))?.into(),
            categories: Box::new(column(&parts.get_item(2)?, lender)?),
            has_own_codes: true,
        },
        "unicode" => {
            let characters = lender.view::<u32, Ix2>(&data).ok_or_else(|| unexpected(&data))?;
            let flat = characters.to_slice().ok_or_else(|| unexpected(&data))?;
            objects::fixed_width_text(flat, characters.ncols())
        }
        "arrow_stream" => RawColumn::Arrow(arrow::chunks(&data)?),
        "arrow_array" => RawColumn::Arrow(vec![arrow::array(&data)?]),
        _ => return Err(unexpected(form)),
    })
}

fn numbers<'a>(array: &Bound<'_, PyAny>, lender: &'a Lender) -> Option<RawColumn<'a>> {
    (lender.view(array).map(|values: ArrayView1<'a, _>| RawColumn::F64(values.into())))
        .or_else(|| {
            lender.view(array).map(|values: ArrayView1<'a, _>| RawColumn::I64(values.into()))
        })
        .or_else(|| {
            lender.view(array).map(|values: ArrayView1<'a, _>| RawColumn::F32(values.into()))
        })
        .or_else(|| {
            lender.view(array).map(|values: ArrayView1<'a, _>| RawColumn::I8(values.into()))
        })
        .or_else(|| {
            lender.view(array).map(|values: ArrayView1<'a, _>| RawColumn::Bool(values.into()))
        })
}

fn time_unit(code: &Bound<'_, PyAny>) -> PyResult<TimeUnit> {
    Ok(match code.extract()? {
        "D" => TimeUnit::Day,
        "s" => TimeUnit::Second,
        "ms" => TimeUnit::Millisecond,
        "us" => TimeUnit::Microsecond,
        "ns" => TimeUnit::Nanosecond,
        _ => return Err(unexpected(code)),
    })
}
