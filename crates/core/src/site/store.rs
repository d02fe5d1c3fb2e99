//! Arrays that live in memory if they fit, and else in the scratch folder.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::{Lease, Site, abandon};

/// An array of fixed length.
#[derive(Debug)]
pub struct Store<T>(Pages<T>);

#[derive(Debug)]
enum Pages<T> {
    Heap(Vec<T>, Lease),
    File(MmapMut),
}

impl<T> From<Vec<T>> for Store<T> {
    /// Outside any limit.
    fn from(values: Vec<T>) -> Self {
        Self(Pages::Heap(values, Lease::default()))
    }
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T: Pod> Deref for Store<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Pages::Heap(values, _) => values,
            Pages::File(pages) => cast_slice(pages),
        }
    }
}

impl<T: Pod> DerefMut for Store<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Pages::Heap(values, _) => values,
            Pages::File(pages) => cast_slice_mut(pages),
        }
    }
}

impl Site {
    /// Keeps an array that belongs to one block of rows.
    pub fn keep<T: Pod>(&self, values: impl Into<Store<T>>) -> Store<T> {
        let (memory, values) = match (self.memory(), values.into()) {
            (Some(memory), Store(Pages::Heap(values, _))) => (memory, values),
            (_, kept) => return kept,
        };
        let bytes: &[u8] = cast_slice(&values);
        Store(match memory.blocks.admit(bytes.len()) {
            Some(lease) => Pages::Heap(values, lease),
            None => Pages::File(memory.spill(bytes, bytes.len()).unwrap_or_else(|it| abandon(it))),
        })
    }

    /// Zeros, for an array that may be as long as the table.
    pub fn zeroed<T: Pod>(&self, length: usize) -> Store<T> {
        let Some(memory) = self.memory() else { return bytemuck::zeroed_vec(length).into() };
        let bytes = length * size_of::<T>();
        Store(match memory.columns.admit(bytes) {
            Some(lease) => Pages::Heap(bytemuck::zeroed_vec(length), lease),
            None => Pages::File(memory.spill(&[], bytes).unwrap_or_else(|it| abandon(it))),
        })
    }

    /// The same, filled with the `length` items of `values`.
    pub fn collect<T: Pod>(&self, length: usize, values: impl Iterator<Item = T>) -> Store<T> {
        let mut store = self.zeroed(length);
        store.iter_mut().zip(values).for_each(|(stored, value)| *stored = value);
        store
    }

    /// The same, filled with `value` of each row.
    pub fn column<T: Pod>(&self, rows: usize, value: impl FnMut(usize) -> T) -> Store<T> {
        self.collect(rows, (0..rows).map(value))
    }
}

/// Holds the files of [`Store`]s for as long as columns borrow them.
#[derive(Debug, Default)]
pub struct Shelf {
    files: boxcar::Vec<MmapMut>,
    leases: boxcar::Vec<Lease>,
}

impl Shelf {
    /// The store's values in the form that columns and labels take.
    pub fn lend<T: Pod>(&self, store: Store<T>) -> Cow<'_, [T]> {
        match store.0 {
            Pages::Heap(values, lease) => {
                self.leases.push(lease);
                values.into()
            }
            Pages::File(pages) => cast_slice(&self.files[self.files.push(pages)]).into(),
        }
    }

    /// The same as a feature's values.
    pub fn values<T: Pod>(&self, store: Store<T>) -> crate::Values<'_, T> {
        match self.lend(store) {
            Cow::Owned(values) => ndarray::Array1::from(values).into(),
            Cow::Borrowed(values) => ndarray::ArrayView1::from(values).into(),
        }
    }
}
