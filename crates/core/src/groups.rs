use std::ops::Range;

use crate::Labels;

/// The rows of each group, such as a query, wherever they stand in the table.
#[derive(Clone, Debug)]
pub struct Groups {
    rows: Vec<u32>,
    ends: Vec<usize>,
}

impl Groups {
    /// Gathers the rows that have weight and `take_part`. Without groups, they form one.
    pub fn new(labels: &Labels<'_>, take_part: impl Fn(usize) -> bool) -> Self {
        let group = |row: &u32| labels.groups.as_ref().map_or(0, |groups| groups[*row as usize]);
        let live = labels.live_rows().filter(|&row| take_part(row));
        let mut rows: Vec<u32> = live.map(|row| row as u32).collect();
        rows.sort_by_key(group);
        let ends_group = |&end: &usize| rows.get(end).map(group) != Some(group(&rows[end - 1]));
        Self { ends: (1..=rows.len()).filter(ends_group).collect(), rows }
    }

    /// All the rows, group after group.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// Each group's stretch of [`Self::rows`]. None is empty.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| start..end)
    }

    /// Each group's rows, ascending.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.spans().map(|span| &self.rows[span])
    }
}
