use std::borrow::Cow;

use crate::site::{Gathering, Site};
use crate::{Error, LabelRole, Result};

/// What is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// A number for each target column.
    Regression,
    /// One of `classes` classes; the one target column holds its position. Two classes have one
    /// output, which belongs to the second.
    Classification {
        /// At least 2.
        classes: usize,
    },
    /// A yes or no, as 1 or 0, for each target column.
    MultiLabel,
    /// An order of the rows within each group; the one target column holds their relevance.
    Ranking,
}

/// The values that come with each row of features.
#[derive(Clone, Debug, Default)]
pub struct Labels<'a> {
    /// One or more target columns.
    pub targets: Vec<Cow<'a, [f64]>>,
    /// Sample weights in any unit. A row of weight 0 has no effect at all.
    pub weights: Option<Cow<'a, [f64]>>,
    /// Added to the raw scores: no column, one for all outputs, or one for each.
    pub offsets: Vec<Cow<'a, [f64]>>,
    /// Each row's group, in any order. Ranking compares rows within a group, and rows are held
    /// out by whole groups.
    pub groups: Option<Cow<'a, [u32]>>,
    /// When each row happened, in any unit. The latest rows are then the ones held out.
    pub times: Option<Cow<'a, [f64]>>,
    /// Where these rows stand in the whole table, and what holds them.
    pub site: Site,
}

impl<'a> Labels<'a> {
    /// Labels with a single target column and nothing else.
    pub fn new(target: impl Into<Cow<'a, [f64]>>) -> Self {
        Self { targets: vec![target.into()], ..Self::default() }
    }

    /// The same labels, borrowed.
    pub fn view(&self) -> Labels<'_> {
        Labels {
            targets: self.targets.iter().map(|column| Cow::Borrowed(&**column)).collect(),
            weights: self.weights.as_deref().map(Cow::Borrowed),
            offsets: self.offsets.iter().map(|column| Cow::Borrowed(&**column)).collect(),
            groups: self.groups.as_deref().map(Cow::Borrowed),
            times: self.times.as_deref().map(Cow::Borrowed),
            site: self.site.clone(),
        }
    }

    /// A copy of the rows that `keep` allows, as a table of their own.
    pub fn select(&self, keep: impl Fn(usize) -> bool) -> Labels<'static> {
        let rows: Vec<usize> = (0..self.rows()).filter(|&row| keep(row)).collect();
        self.copied(|column| pick(column, &rows), |groups| pick(groups, &rows))
    }

    /// The same of every peer's rows, in the whole table's order, with what it takes to bring
    /// their predictions into that order.
    pub fn gather(&self, keep: impl Fn(usize) -> bool) -> (Labels<'static>, Gathering) {
        let rows: Vec<usize> = (0..self.rows()).filter(|&row| keep(row)).collect();
        let gathering = Gathering::new(&self.site, &rows);
        let labels = self.copied(
            |column| gathering.of(pick(column, &rows), 1),
            |groups| gathering.of(pick(groups, &rows), 1),
        );
        (labels, gathering)
    }

    fn copied(
        &self,
        numbers: impl Fn(&[f64]) -> Vec<f64>,
        codes: impl Fn(&[u32]) -> Vec<u32>,
    ) -> Labels<'static> {
        let copy = |column: &Cow<'_, [f64]>| numbers(column).into();
        Labels {
            targets: self.targets.iter().map(copy).collect(),
            weights: self.weights.as_ref().map(copy),
            offsets: self.offsets.iter().map(copy).collect(),
            groups: self.groups.as_ref().map(|groups| codes(groups).into()),
            times: self.times.as_ref().map(copy),
            site: Site::default(),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.targets.first().map_or(0, |targets| targets.len())
    }

    /// The rows of positive weight.
    pub fn live_rows(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.rows()).filter(|&row| self.weight(row) > 0.0)
    }

    /// Their number in the whole table.
    pub fn live_count(&self) -> usize {
        let here = if self.weights.is_some() { self.live_rows().count() } else { self.rows() };
        self.site.total(here)
    }

    /// This site's part of about `most` rows of positive weight; all of them if there are no more.
    pub fn sample(&self, most: usize) -> Vec<usize> {
        let share = most as f64 / self.live_count() as f64;
        self.live_rows().filter(|&row| self.site.is_sampled(row, share)).collect()
    }

    /// The weight of one row.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// [`Self::validate_rows`], and that the whole table has a row of positive weight.
    pub fn validate(&self, rows: usize, task: Task) -> Result<()> {
        if !self.site.any(rows > 0) {
            return Err(Error::Data("the data has no rows".into()));
        }
        self.validate_rows(rows, task)?;
        if !self.site.any(self.live_rows().next().is_some()) {
            return Err(Error::Data("every weight is zero".into()));
        }
        Ok(())
    }

    /// Checks the lengths, the weights, and the targets of the rows that have weight.
    pub fn validate_rows(&self, rows: usize, task: Task) -> Result<()> {
        let single = matches!(task, Task::Classification { .. } | Task::Ranking);
        if self.targets.is_empty() || (single && self.targets.len() > 1) {
            let found = self.targets.len();
            return Err(Error::Data(format!("{found} target columns do not suit the task")));
        }
        if let Some(weights) = &self.weights {
            check(LabelRole::Weight, weights, rows, |_, weight| {
                finite(weight).or((weight < 0.0).then_some("must not be negative"))
            })?;
        }
        let columns = (0..).map(LabelRole::Offset).zip(&self.offsets);
        for (role, column) in columns.chain(self.times.iter().map(|times| (LabelRole::Time, times)))
        {
            check(role, column, rows, |row, value| {
                finite(value).filter(|_| self.weight(row) > 0.0)
            })?;
        }
        match self.groups.as_ref().map(|groups| groups.len()) {
            None if task == Task::Ranking => {
                return Err(Error::Data("ranking needs each row's group".into()));
            }
            Some(length) if length != rows => {
                return Err(Error::Data(format!("the group has {length} values for {rows} rows")));
            }
            _ => {}
        }
        self.check_targets(rows, |target| {
            let is_class =
                |classes: usize| f64::from(target as u32) == target && target < classes as f64;
            finite(target).or(match task {
                Task::Classification { classes } if !is_class(classes) => Some("must be a class"),
                Task::MultiLabel if !is_class(2) => Some("must be 0 or 1"),
                _ => None,
            })
        })
    }

    /// Reports the first target, in a row that has weight, for which `fault` names a rule.
    pub fn check_targets(
        &self,
        rows: usize,
        fault: impl Fn(f64) -> Option<&'static str>,
    ) -> Result<()> {
        self.targets.iter().enumerate().try_for_each(|(column, targets)| {
            check(LabelRole::Target(column), targets, rows, |row, target| {
                fault(target).filter(|_| self.weight(row) > 0.0)
            })
        })
    }
}

fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

fn finite(value: f64) -> Option<&'static str> {
    (!value.is_finite()).then_some("must be a finite number")
}

fn check(
    role: LabelRole,
    values: &[f64],
    rows: usize,
    fault: impl Fn(usize, f64) -> Option<&'static str>,
) -> Result<()> {
    if values.len() != rows {
        let length = values.len();
        return Err(Error::Data(format!("the {role} has {length} values for {rows} rows")));
    }
    for (row, &value) in values.iter().enumerate() {
        if let Some(rule) = fault(row, value) {
            let found = if value.is_nan() { "missing (NaN)".into() } else { value.to_string() };
            let problem = format!("is {found}, but {rule}");
            return Err(Error::Label { role, validation_set: None, row, problem });
        }
    }
    Ok(())
}
