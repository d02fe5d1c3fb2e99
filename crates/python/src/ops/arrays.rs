//! NumPy's arrays of any shape as Arrow's, and back.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use numpy::{Element, IntoPyArray, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use sapwood::RawColumn;
use sapwood::ops::arrow_array::cast::AsArray;
use sapwood::ops::arrow_array::types::*;
use sapwood::ops::arrow_array::{Array, ArrayRef, PrimitiveArray};
use sapwood::ops::arrow_buffer::{ArrowNativeType, Buffer};
use sapwood::ops::arrow_schema::{DataType, Field, TimeUnit};
use sapwood::ops::{Batch, nested, unnested};

use crate::error::{DataError, exception};
use crate::input::{self, Lender};

type Object<'py> = Bound<'py, PyAny>;

type Wrap = fn(Buffer) -> ArrayRef;

const fn number<T: ArrowPrimitiveType>(name: &'static str) -> (&'static str, DataType, Wrap) {
    (name, T::DATA_TYPE, |bytes| Arc::new(PrimitiveArray::<T>::new(bytes.into(), None)))
}

/// The types that NumPy and Arrow lay out alike.
static NUMBERS: [(&str, DataType, Wrap); 11] = [
    number::<Int8Type>("int8"),
    number::<Int16Type>("int16"),
    number::<Int32Type>("int32"),
    number::<Int64Type>("int64"),
    number::<UInt8Type>("uint8"),
    number::<UInt16Type>("uint16"),
    number::<UInt32Type>("uint32"),
    number::<UInt64Type>("uint64"),
    number::<Float16Type>("float16"),
    number::<Float32Type>("float32"),
    number::<Float64Type>("float64"),
];

/// Converts a result of `sapwood.ops._form`: a flat column, its type if it is given as bytes, and
/// its shape if that has several axes.
pub(super) fn column<'a>(form: &Object<'_>, lender: &'a Lender) -> PyResult<RawColumn<'a>> {
    let (flat, dtype, shape): (Object<'_>, Option<String>, Vec<usize>) = form.extract()?;
    let flat = match NUMBERS.iter().find(|(name, ..)| Some(*name) == dtype.as_deref()) {
        Some((.., wrap)) => RawColumn::Arrow(vec![wrap(shared(flat.cast()?)?)]),
        None => input::column(&flat, lender)?,
    };
    let [rows, trailing @ ..] = &shape[..] else { return Ok(flat) };
    let mut batch = Batch::default();
    batch.insert("values", flat);
    Ok(RawColumn::Arrow(vec![nested(batch.array("values").map_err(exception)?, *rows, trailing)]))
}

fn shared(bytes: &Bound<'_, PyArray1<u8>>) -> PyResult<Buffer> {
    let start = NonNull::new(bytes.data()).filter(|_| bytes.is_contiguous() && !bytes.is_empty());
    let Some(start) = start else { return Ok(Buffer::from_vec(Vec::<u64>::new())) };
    let owner = Arc::new(AssertUnwindSafe(bytes.clone().unbind()));
    // SAFETY: the array holds `len` bytes in a row, and `owner` keeps them allocated for as long as
    // the buffer lives. Nothing here writes to them, and as with `Lender`, nor must the caller.
    Ok(unsafe { Buffer::from_custom_allocation(start, bytes.len(), owner) })
}

fn cast(array: &dyn Array, to: &DataType) -> PyResult<ArrayRef> {
    sapwood::ops::arrow_cast::cast(array, to)
        .map_err(|error| DataError::new_err(format!("a column cannot be given to NumPy: {error}")))
}

/// Integers and booleans with a missing value become floats, and text and tags objects.
pub(super) fn to_numpy(py: Python<'_>, array: ArrayRef) -> PyResult<Object<'_>> {
    let (flat, shape) = unnested(&array);
    let shape = [&[array.len()], &shape[..]].concat();
    drop(array);
    let flat = flat_to_numpy(py, flat)?;
    if shape.len() == 1 { Ok(flat) } else { flat.call_method1("reshape", (shape,)) }
}

fn flat_to_numpy(py: Python<'_>, array: ArrayRef) -> PyResult<Object<'_>> {
    let (kind, is_whole) = (array.data_type().clone(), array.null_count() == 0);
    if let Some((name, ..)) = NUMBERS.iter().find(|(_, own, _)| *own == kind).filter(|_| is_whole) {
        let width = kind.primitive_width().expect("a number has a width");
        let bytes = array.to_data().buffers()[0].slice_with_length(0, array.len() * width);
        drop(array);
        let bits = [owned::<u8>, owned::<u16>, owned::<u32>, owned::<u64>][width.ilog2() as usize];
        return bits(py, bytes).call_method1("view", (*name,));
    }
    let ticks = |letter: char, unit: &TimeUnit| {
        let unit = ["s", "ms", "us", "ns"][*unit as usize];
        let ticks = cast(&array, &DataType::Int64)?;
        let ticks = ticks.as_primitive::<Int64Type>().iter().map(|it| it.unwrap_or(i64::MIN));
        PyArray1::from_iter(py, ticks).call_method1("view", (format!("{letter}8[{unit}]"),))
    };
    match &kind {
        DataType::Boolean if is_whole => {
            Ok(PyArray1::from_iter(py, array.as_boolean().values()).into_any())
        }
        DataType::Timestamp(unit, _) => ticks('M', unit),
        DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => {
            ticks('m', unit)
        }
        DataType::Date32 | DataType::Date64 => {
            flat_to_numpy(py, cast(&array, &DataType::Timestamp(TimeUnit::Second, None))?)
        }
        DataType::Dictionary(_, values) => flat_to_numpy(py, cast(&array, values)?),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            let field = Field::new_list_field(item.data_type().clone(), true);
            lists(py, &cast(&array, &DataType::LargeList(field.into()))?)
        }
        _ if kind.is_numeric() || matches!(kind, DataType::Boolean | DataType::Null) => {
            let floats = cast(&array, &DataType::Float64)?;
            let floats =
                floats.as_primitive::<Float64Type>().iter().map(|it| it.unwrap_or(f64::NAN));
            Ok(PyArray1::from_iter(py, floats).into_any())
        }
        _ => {
            let texts = cast(&array, &DataType::LargeUtf8)?;
            let text = |text| PyString::new(py, text).into_any().unbind();
            let texts =
                texts.as_string::<i64>().iter().map(|it| it.map_or_else(|| py.None(), text));
            Ok(PyArray1::from_iter(py, texts).into_any())
        }
    }
}

/// The bytes as an array that NumPy owns and may write to.
fn owned<T: ArrowNativeType + Element>(py: Python<'_>, bytes: Buffer) -> Object<'_> {
    let values = bytes.into_vec::<T>().unwrap_or_else(|shared| shared.typed_data().to_vec());
    values.into_pyarray(py).into_any()
}

/// Lists of floats of one length are a matrix, as they are a vector to a model.
fn lists<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Object<'py>> {
    let lists = array.as_list::<i64>();
    let (bounds, rows) = (lists.offsets(), lists.len());
    let width = bounds.lengths().next().filter(|&first| bounds.lengths().all(|it| it == first));
    if let Some(width) =
        width.filter(|_| lists.null_count() == 0 && lists.value_type().is_floating())
    {
        let items = lists.values().slice(bounds[0] as usize, rows * width);
        return to_numpy(py, nested(items, rows, &[width]));
    }
    let items =
        to_numpy(py, lists.values().clone())?.call_method0("tolist")?.cast_into::<PyList>()?;
    let list = |row: usize| match lists.is_valid(row) {
        true => items.get_slice(bounds[row] as usize, bounds[row + 1] as usize).into_any().unbind(),
        false => py.None(),
    };
    Ok(PyArray1::from_iter(py, (0..rows).map(list)).into_any())
}
