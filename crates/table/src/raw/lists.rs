//! A column of lists as one flat column of items.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericListArray, OffsetSizeTrait};
use arrow_schema::DataType;

use super::{RawColumn, Scalar, Value};
use crate::error::Fault;

pub(crate) struct Lists<'a> {
    /// Each row's items, or `None` if its list is missing. The ranges ascend.
    pub rows: Vec<Option<Range<usize>>>,
    pub items: RawColumn<'a>,
}

impl<'a> Lists<'a> {
    /// Flattens a column in which every value is a list or missing.
    pub fn new(column: &RawColumn<'a>) -> Result<Self, Fault> {
        column.map(|value| match value {
            Value::List => Ok(()),
            _ if value.is_missing() => Ok(()),
            _ => Err(format!("has {}, which is not a list", value.quoted())),
        })?;
        let mut rows = Vec::with_capacity(column.rows());
        let items = match column {
            _ if column.is_categorical() => {
                return Err("has categories where lists belong".to_owned().into());
            }
            RawColumn::Arrow(chunks) => {
                let mut start = 0;
                let items = chunks.iter().filter_map(|chunk| {
                    let (items, bounds) = flatten(chunk);
                    rows.extend((0..chunk.len()).map(|row| {
                        let listed = items.is_some() && chunk.is_valid(row);
                        listed.then(|| start + bounds[row]..start + bounds[row + 1])
                    }));
                    start += items.as_ref()?.len();
                    items
                });
                RawColumn::Arrow(items.collect())
            }
            RawColumn::Scalars(scalars) => {
                let mut items = Vec::new();
                rows.extend(scalars.iter().map(|scalar| {
                    let Scalar::List(list) = scalar else { return None };
                    items.extend_from_slice(list);
                    Some(items.len() - list.len()..items.len())
                }));
                RawColumn::Scalars(items)
            }
            _ => {
                rows.resize(column.rows(), None);
                RawColumn::Scalars(Vec::new())
            }
        };
        Ok(Self { rows, items })
    }

    /// The width that the column's type gives every list.
    pub fn fixed_width(column: &RawColumn<'_>) -> Option<usize> {
        let RawColumn::Arrow(chunks) = column else { return None };
        let DataType::FixedSizeList(_, width) = chunks.first()?.data_type() else { return None };
        usize::try_from(*width).ok()
    }

    /// Moves a fault from an item to the row that holds it.
    pub fn locate(&self, fault: Fault) -> Fault {
        let holds =
            |item, range: &Option<Range<usize>>| range.as_ref().is_some_and(|r| r.contains(&item));
        let row = fault.row.and_then(|item| self.rows.iter().position(|range| holds(item, range)));
        Fault { row, ..fault }
    }
}

/// The items of a chunk of lists, and where each row's begin among them.
fn flatten(chunk: &ArrayRef) -> (Option<ArrayRef>, Vec<usize>) {
    fn variable<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> (Option<ArrayRef>, Vec<usize>) {
        let first = lists.offsets()[0].as_usize();
        let bounds: Vec<_> = lists.offsets().iter().map(|bound| bound.as_usize() - first).collect();
        (Some(lists.values().slice(first, bounds[lists.len()])), bounds)
    }
    match *chunk.data_type() {
        DataType::List(_) => variable(chunk.as_list::<i32>()),
        DataType::LargeList(_) => variable(chunk.as_list::<i64>()),
        DataType::FixedSizeList(_, width) => {
            let bounds = (0..=chunk.len()).map(|row| row * width as usize);
            (Some(chunk.as_fixed_size_list().values().clone()), bounds.collect())
        }
        _ => (None, Vec::new()),
    }
}
