//! The rows that a report is about, with their predictions, and samples of them.

use std::borrow::Cow;

use ndarray::{Array2, Axis};
use sapwood_boost::explain::take_rows;
use sapwood_boost::{Data, Output};
use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Features, Labels};
use sapwood_report::text::{count, counted, shortened};
use sapwood_table::{Table, copy_rows};

use crate::dataset::numbers;
use crate::ops::{Mode, Op};
use crate::{Dataset, Model, Result};

/// Rows of weight 0 are not among these.
pub(super) struct Rows<'a> {
    pub model: &'a Model,
    pub table: &'a Table<'a>,
    /// The rows that the model's ops dropped before the table.
    filtered: usize,
    /// Where each row stands in the table.
    pub positions: Vec<usize>,
    /// Its labels have no targets if the rows have none.
    pub data: Data<'a>,
    /// Rows by outputs, before the link.
    pub scores: Array2<f64>,
    /// Rows by outputs, after it.
    pub predictions: Array2<f64>,
}

/// Encodes and predicts `data`, and runs `work` on the model's threads.
pub(super) fn with_rows(
    model: &Model,
    data: &Dataset<'_>,
    work: impl FnOnce(&Rows<'_>) -> Result<()> + Send,
) -> Result<()> {
    let signature = model.signature();
    let usual = signature.usual();
    let makes_target =
        model.before().iter().flat_map(Op::writes).any(|it| signature.targets.contains(&it));
    let shaped = model.threads.install(|| match data.has_targets(usual) {
        true => signature.shape(data, Mode::Test),
        // Only running the ops tells whether the rows have what a target is made from.
        false if makes_target => {
            signature.shape(data, Mode::Test).or_else(|_| signature.shape(data, Mode::Infer))
        }
        false => signature.shape(data, Mode::Infer),
    })?;
    let filtered = data.table().rows().saturating_sub(shaped.dataset().table().rows());
    let data = &*shaped.dataset();
    let table = data.table();
    if table.rows() == 0 {
        return Err(table.error("the data has no rows").into());
    }
    model.threads.install(|| {
        let resolved = data.has_targets(usual).then(|| data.resolve(usual));
        let resolved = resolved.transpose()?;
        let (mut encoded, mut scores);
        if let Some(resolved) = &resolved {
            encoded = signature.encode(resolved)?;
            scores = model.predict_labelled(&encoded, Output::Raw)?;
        } else {
            let offsets = numbers(&data.offsets(usual.offsets)?)?;
            let labels = Labels { offsets, ..Labels::default() };
            encoded = Data { features: signature.features(table)?, labels };
            scores = model.predict_raw(data.clone())?;
        }
        let has_weight = |&row: &usize| encoded.labels.weight(row) > 0.0;
        let positions: Vec<usize> = (0..table.rows()).filter(has_weight).collect();
        if positions.len() < table.rows() {
            (encoded, scores) = (take(&encoded, &positions)?, scores.select(Axis(0), &positions));
        }
        let predictions = model.linked(scores.as_standard_layout().into_owned());
        work(&Rows { model, table, filtered, positions, data: encoded, scores, predictions })
    })
}

impl Rows<'_> {
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    pub fn labels(&self) -> &Labels<'_> {
        &self.data.labels
    }

    pub fn has_targets(&self) -> bool {
        !self.labels().targets.is_empty()
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.labels().weight(row)
    }

    /// What a plot that adds rows up is adding.
    pub fn unit(&self) -> &'static str {
        if self.labels().weights.is_some() { "weight" } else { "rows" }
    }

    /// Each row's value with its weight.
    pub fn weighted(&self, value: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
        (0..self.count()).map(|row| [value(row), self.weight(row)]).collect()
    }

    /// Such as "Measured on 500 rows of test.csv, with weights."
    pub fn description(&self) -> String {
        let mut files = self.table.files().filter_map(|path| path.file_name());
        let source = match (files.next(), files.count()) {
            (None, _) => String::new(),
            (Some(name), 0) => format!(" of {}", shortened(&name.to_string_lossy(), 60)),
            (_, others) => format!(" of {}", counted(others + 1, "file")),
        };
        let (verb, rest) = match self.table.rows() - self.count() {
            _ if !self.has_targets() => ("Applied to", " without targets".into()),
            _ if self.labels().weights.is_none() => ("Measured on", String::new()),
            0 => ("Measured on", ", with weights".into()),
            left => {
                ("Measured on", format!(", with weights; {} of weight 0 are left out", count(left)))
            }
        };
        let dropped = match self.filtered {
            0 => String::new(),
            rows => format!(" The model's ops dropped {} more.", count(rows)),
        };
        format!("{verb} {}{source}{rest}.{dropped}", counted(self.count(), "row"))
    }

    /// Up to `size` rows, ascending, drawn evenly and the same in every run.
    pub fn sample(&self, size: usize) -> Vec<usize> {
        self.first_by_lot(size, |row| row as u64)
    }

    /// The same with groups kept whole, but for the last.
    pub fn sample_of_groups(&self, size: usize) -> Vec<usize> {
        let groups = self.labels().groups.as_deref();
        self.first_by_lot(size, |row| groups.map_or(row as u64, |groups| groups[row].into()))
    }

    fn first_by_lot(&self, size: usize, ticket: impl Fn(usize) -> u64) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.count()).collect();
        if size < rows.len() {
            rows.select_nth_unstable_by_key(size, |&row| (lots().bits(ticket(row)), row));
            rows.truncate(size);
            rows.sort_unstable();
        }
        rows
    }
}

/// The report's random draws. No column has this number, so no shuffle shares them.
pub(super) fn lots() -> Key {
    Key::new(0, Purpose::Permutation).with(u64::MAX)
}

/// A copy of these rows.
pub(super) fn take(data: &Data<'_>, rows: &[usize]) -> Result<Data<'static>> {
    let Data { features, labels } = data;
    let sparse = features.sparse().map(|matrix| copy_rows(matrix, rows.iter().copied()));
    let columns = features.columns().iter().map(|column| take_rows(column, rows)).collect();
    let select = |column: &Cow<'_, [f64]>| rows.iter().map(|&row| column[row]).collect();
    let taken = Features::new(rows.len(), columns, sparse.transpose()?)?;
    let absent_is_missing = features.sparse().is_some_and(|matrix| matrix.absent().is_nan());
    Ok(Data {
        features: if absent_is_missing { taken.with_absent_missing() } else { taken },
        labels: Labels {
            offsets: labels.offsets.iter().map(select).collect(),
            ..labels.select(|row| rows.binary_search(&row).is_ok())
        },
    })
}
