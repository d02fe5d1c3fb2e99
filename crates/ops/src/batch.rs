//! Keyed columns on their way through a pipeline.

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use ndarray::{Array1, ArrayD, ArrayView, Dimension};
use sapwood_table::{RawColumn, Table};

use crate::input::Input;
use crate::tensor::Tensor;
use crate::{Error, Result};

/// No op can name these, since a key holds no colon.
const WEIGHT: &str = ":weight";
const TRUTH: &str = ":target";

type Entry<'a> = (String, RawColumn<'a>);

/// Keys and their columns, in order. A column stays as it was given until an op reads it. One
/// with a trailing shape is an Arrow array of lists.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    /// No columns, but the rows' files and numbers, and their sparse features.
    frame: Table<'a>,
    entries: Vec<Entry<'a>>,
    /// What has been removed but is still wanted, and follows the rows through filters.
    aside: Vec<Entry<'a>>,
    spared: Vec<String>,
    /// How many of the frame's filters came before the batch.
    earlier_filters: usize,
}

impl Default for Batch<'_> {
    fn default() -> Self {
        Self::on(Table::from_unnamed(0, Vec::new()).expect("no columns agree on any length"))
    }
}

impl<'a, 't: 'a> From<&'a Table<'t>> for Batch<'a> {
    /// Columns without names are `x0`, `x1` and so on.
    fn from(table: &'a Table<'t>) -> Self {
        let entries = table.columns().enumerate().map(|(position, column)| {
            (column.name().map_or_else(|| format!("x{position}"), Into::into), column.raw().view())
        });
        Self { entries: entries.collect(), ..Self::on(table.without_columns()) }
    }
}

impl<'a> Batch<'a> {
    fn on(frame: Table<'a>) -> Self {
        let earlier_filters = frame.filters().len();
        Self { frame, entries: Vec::new(), aside: Vec::new(), spared: Vec::new(), earlier_filters }
    }

    /// Adds numbers with rows along the first axis; NaN is missing.
    #[must_use]
    pub fn with_numbers<D: Dimension>(mut self, key: &str, values: ArrayView<'_, f64, D>) -> Self {
        let (&rows, shape) = values.shape().split_first().unwrap_or((&1, &[]));
        let tensor = Tensor::new(values.iter().copied().collect(), rows, shape);
        self.insert(key, RawColumn::Arrow(vec![tensor.into_array()]));
        self
    }

    /// Writes a key, in its old place if it has one.
    pub fn insert(&mut self, key: impl Into<String>, column: RawColumn<'a>) {
        let key = key.into();
        self.aside.retain(|(other, _)| *other != key);
        match self.entries.iter_mut().find(|(other, _)| *other == key) {
            Some(entry) => entry.1 = column,
            None => self.entries.push((key, column)),
        }
    }

    /// The keys.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.entries.iter().map(|(key, _)| key.as_str())
    }

    /// The keys, to spell differently.
    pub fn keys_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.entries.iter_mut().map(|(key, _)| key)
    }

    /// A key's column as it is held.
    pub fn get(&self, key: &str) -> Option<&RawColumn<'a>> {
        self.entries.iter().find(|(other, _)| other == key).map(|(_, column)| column)
    }

    /// A key's values in the Arrow type that suits them.
    pub fn array(&self, key: &str) -> Result<ArrayRef> {
        self.input(key)?.array()
    }

    /// A key's values as numbers, with rows along the first axis; NaN is missing.
    pub fn numbers(&self, key: &str) -> Result<ArrayD<f64>> {
        let Tensor { values, rows, shape, .. } = self.input(key)?.tensor()?;
        let shape = [&[rows], &shape[..]].concat();
        Ok(ArrayD::from_shape_vec(shape, values.into()).expect("a tensor fills its shape"))
    }

    /// The rows that each filter so far has kept, of those that the one before left.
    pub fn filters(&self) -> &[BooleanBuffer] {
        &self.frame.filters()[self.earlier_filters..]
    }

    /// The keys as a table, whose errors still name each row's file and line.
    pub fn into_table(self) -> Result<Table<'a>> {
        Ok(self.frame.with_columns(self.entries)?)
    }

    /// Keeps ops from learning from rows of weight 0, and weighs a calibration's rows.
    pub fn set_weights(&mut self, weights: Vec<f64>) {
        self.aside.push((WEIGHT.into(), RawColumn::F64(Array1::from(weights).into())));
    }

    /// Gives calibrations their targets: each row's class as a position, or its labels.
    pub fn set_truth<D: Dimension>(&mut self, truth: ArrayView<'_, f64, D>) {
        self.aside.extend(Batch::default().with_numbers(TRUTH, truth).entries);
    }

    /// Sets these keys aside if an op removes them, for [`Self::restore`].
    pub fn spare(&mut self, keys: impl IntoIterator<Item = impl Into<String>>) {
        self.spared.extend(keys.into_iter().map(Into::into));
    }

    /// Whether it has the key, or could [`Self::restore`] it.
    pub fn has_had(&self, key: &str) -> bool {
        self.entries.iter().chain(&self.aside).any(|(other, _)| other == key)
    }

    /// Brings back a spared key that an op has removed, and says whether there was one.
    pub fn restore(&mut self, key: &str) -> bool {
        let before = self.entries.len();
        self.entries.extend(self.aside.extract_if(.., |(other, _)| other == key));
        self.entries.len() > before
    }

    /// Removes the keys that `is_removed` picks.
    pub fn remove(&mut self, is_removed: impl Fn(&str) -> bool) {
        let removed = self.entries.extract_if(.., |(key, _)| is_removed(key));
        self.aside.extend(removed.filter(|(key, _)| self.spared.contains(key)));
    }

    pub(crate) fn select(&mut self, keys: &[String]) {
        let position = |key: &str| keys.iter().position(|other| other == key);
        self.remove(|key| position(key).is_none());
        self.entries.sort_by_cached_key(|(key, _)| position(key));
    }

    pub(crate) fn rename(&mut self, old: &[String], new: &[String]) -> Result<()> {
        old.iter().try_for_each(|key| self.input(key).map(drop))?;
        let mut renamed = Vec::new();
        for (key, column) in std::mem::take(&mut self.entries) {
            let names = old.iter().zip(new).filter(|(old, _)| **old == key);
            renamed.extend(names.map(|(_, new)| (new.clone(), column.clone())));
            match (old.contains(&key), new.contains(&key)) {
                (false, false) => renamed.push((key, column)),
                (true, false) if self.spared.contains(&key) => self.aside.push((key, column)),
                _ => {}
            }
        }
        self.aside.retain(|(key, _)| !new.contains(key));
        self.entries = renamed;
        Ok(())
    }

    /// Keeps the rows that are set in `kept`.
    pub fn filter(&mut self, kept: &BooleanBuffer) -> Result<()> {
        let all = || self.entries.iter().chain(&self.aside);
        // An empty column stands for a gather's lack of indices.
        if let Some((key, column)) = all().find(|it| ![0, kept.len()].contains(&it.1.rows())) {
            let (found, rows) = (column.rows(), kept.len());
            return Err(Error::Data(format!("`{key}` has {found} rows, not {rows}")));
        }
        let columns = self.entries.iter_mut().chain(&mut self.aside).map(|(_, column)| column);
        let columns = columns.filter(|column| column.rows() > 0);
        let outcomes = sapwood_core::threads::map(columns, |column| {
            crate::kernels::filtered(column, kept).map(|filtered| *column = filtered)
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        self.frame = self.frame.filtered(kept)?;
        Ok(())
    }

    /// The number of rows of its longest column.
    pub fn rows(&self) -> usize {
        self.entries.iter().map(|(_, column)| column.rows()).fold(self.frame.rows(), usize::max)
    }

    pub(crate) fn input<'b>(&'b self, key: &'b str) -> Result<Input<'b>> {
        let mut found = self.entries.iter().filter(|(other, _)| other == key);
        match (found.next(), found.next()) {
            (Some((_, raw)), None) => Ok(Input { key, raw, frame: &self.frame }),
            (None, _) => Err(self.frame.error(format!("there is no key `{key}`")).into()),
            _ => Err(self.frame.error(format!("more than one column is named `{key}`")).into()),
        }
    }

    fn set_aside(&self, name: &str) -> Option<Input<'_>> {
        let (key, raw) = self.aside.iter().find(|(key, _)| key == name)?;
        Some(Input { key, raw, frame: &self.frame })
    }

    pub(crate) fn weights(&self) -> Option<Input<'_>> {
        self.set_aside(WEIGHT)
    }

    pub(crate) fn truth(&self) -> Option<Input<'_>> {
        self.set_aside(TRUTH)
    }
}
