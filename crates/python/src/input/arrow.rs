//! The Arrow PyCapsule interface.

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sapwood::table::arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use sapwood::table::arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use sapwood::table::arrow_array::{ArrayRef, make_array};
use sapwood::table::arrow_schema::ArrowError;

use crate::error::DataError;

pub(super) fn unreadable(error: ArrowError) -> PyErr {
    DataError::new_err(format!("the Arrow data cannot be read: {error}"))
}

/// Takes the stream out of the result of `__arrow_c_stream__`.
pub(super) fn stream(capsule: &Bound<'_, PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds an `ArrowArrayStream`. Moving it out leaves a released
    // one, which the capsule's destructor passes over.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) })
}

/// The chunks of a column, from the result of `__arrow_c_stream__`.
pub(super) fn chunks(capsule: &Bound<'_, PyAny>) -> PyResult<Vec<ArrayRef>> {
    let reader = ArrayStreamReader::try_new(stream(capsule)?);
    reader.and_then(Iterator::collect).map_err(unreadable)
}

/// A column, from the result of `__arrow_c_array__`.
pub(super) fn array(capsules: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let (schema, array): (Bound<'_, PyCapsule>, Bound<'_, PyCapsule>) = capsules.extract()?;
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: capsules of these names hold a matching `ArrowSchema` and `ArrowArray`, and
    // `capsules` keeps them alive. The array is moved out as a stream is.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    data.map(make_array).map_err(unreadable)
}
