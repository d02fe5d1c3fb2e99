use std::cell::RefCell;

use numpy::ndarray::{ArrayView, Dimension, Ix1};
use numpy::{Element, PyArray, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

/// Keeps NumPy arrays alive, and lends out their memory for as long as it lives itself.
#[derive(Default)]
pub struct Lender(RefCell<Vec<Py<PyAny>>>);

impl Lender {
    /// The elements of an array of exactly this type and dimension, if they can be read in place.
    pub(super) fn view<T: Element, D: Dimension>(
        &self,
        object: &Bound<'_, PyAny>,
    ) -> Option<ArrayView<'_, T, D>> {
        let array = object.cast_exact::<PyArray<T, D>>().ok()?;
        let whole_steps =
            array.strides().iter().all(|stride| stride % size_of::<T>() as isize == 0);
        if !whole_steps || !array.data().is_aligned() {
            return None;
        }
        self.0.borrow_mut().push(object.clone().unbind());
        // SAFETY: the elements are aligned, and the reference just stored keeps them allocated
        // while `self` is borrowed. Nothing here writes to them. As with every NumPy extension
        // that releases the interpreter lock, the caller's other threads must not write either.
        Some(unsafe { array.as_raw_array().deref_into_view() })
    }

    /// The elements of a contiguous vector of exactly this type.
    pub(super) fn slice<T: Element>(&self, object: &Bound<'_, PyAny>) -> Option<&[T]> {
        self.view::<T, Ix1>(object)?.to_slice()
    }
}
