//! The ways to lay a catalogue out as a tree.

use sapwood_core::{Cancel, MISSING_LEVEL};
use sapwood_retrieval::{Layout, Points, layout_of};
use sapwood_table::{Level, Levels, TableColumn};

use super::TreeIndex;
use crate::retriever::{Events, picked, shown};
use crate::{Error, Result};

impl TreeIndex {
    fn laid_out(layout: Layout, items: &[Level]) -> Result<Self> {
        Ok(Self::new(layout.shape, picked(items, &layout.items)?))
    }

    /// Sorts the items by category and id, and splits them into equal parts again and again.
    pub fn by_category(
        items: TableColumn<'_>,
        categories: Option<TableColumn<'_>>,
        branch: usize,
    ) -> Result<Self> {
        let categories = categories.map(|column| column.optional_ids()).transpose()?;
        let category = |row: usize| {
            categories.as_ref().and_then(|it| it.1.get(row).copied()).unwrap_or(MISSING_LEVEL)
        };
        let (items, rows) = catalogue(items, "category", |a, b| category(a) == category(b))?;
        let mut order = Vec::from_iter(0..items.len() as u32);
        order.sort_by_key(|&item| category(rows[item as usize]));
        Self::laid_out(Layout::in_order(items.len(), branch)?, &picked(&items, &order)?)
    }

    /// Splits the items by balanced k-means. An item's vector is made of `columns`, each of which
    /// holds numbers or lists of them.
    pub fn by_vectors(
        items: TableColumn<'_>,
        columns: &[TableColumn<'_>],
        branch: usize,
        random_state: u64,
        cancel: &Cancel,
    ) -> Result<Self> {
        let parts: Vec<_> = columns.iter().map(TableColumn::vectors).collect::<Result<_, _>>()?;
        let rows = items.raw().rows();
        if parts.is_empty() || parts.iter().any(|(values, width)| values.len() != rows * width) {
            return Err(Error::Data(format!("each of the {rows} items needs a vector")));
        }
        let vector = |row: usize| {
            parts.iter().flat_map(move |(values, width)| &values[row * width..][..*width])
        };
        let (items, rows) = catalogue(items, "vector", |a, b| a == b || vector(a).eq(vector(b)))?;
        let values: Vec<_> = rows.into_iter().flat_map(vector).copied().collect();
        let points = Points::new(&values, parts.iter().map(|part| part.1).sum());
        Self::laid_out(Layout::by_kmeans(&points, branch, random_state, cancel)?, &items)
    }

    /// Splits the items by balanced k-means, so that those which users have together stay together.
    pub fn by_events(
        events: &Events,
        branch: usize,
        random_state: u64,
        cancel: &Cancel,
    ) -> Result<Self> {
        Self::laid_out(layout_of(&events.log, branch, random_state, cancel)?, &events.items)
    }
}

/// The distinct items of a catalogue, and the first row of each. Its other rows must be `same`.
fn catalogue(
    column: TableColumn<'_>,
    what: &str,
    same: impl Fn(usize, usize) -> bool,
) -> Result<(Levels, Vec<usize>)> {
    let (items, codes) = column.ids("an item")?;
    let mut first_rows = vec![usize::MAX; items.len()];
    for (row, &code) in codes.iter().enumerate() {
        let first = &mut first_rows[code as usize];
        *first = row.min(*first);
        if !same(*first, row) {
            let problem =
                format!("has {} again, with another {what}", shown(&items[code as usize]));
            return Err(column.error(Some(row), problem).into());
        }
    }
    Ok((items, first_rows))
}
