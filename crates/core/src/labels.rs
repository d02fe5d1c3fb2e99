use std::borrow::Cow;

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
        }
    }

    /// A copy of the rows that `keep` allows.
    pub fn select(&self, keep: impl Fn(usize) -> bool) -> Labels<'static> {
        let rows: Vec<usize> = (0..self.rows()).filter(|&row| keep(row)).collect();
        let select = |column: &Cow<'_, [f64]>| rows.iter().map(|&row| column[row]).collect();
        Labels {
            targets: self.targets.iter().map(select).collect(),
            weights: self.weights.as_ref().map(select),
            offsets: self.offsets.iter().map(select).collect(),
            groups: self
                .groups
                .as_ref()
                .map(|groups| rows.iter().map(|&row| groups[row]).collect()),
            times: self.times.as_ref().map(select),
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

    /// The weight of one row.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// Checks the lengths, the weights, and the targets of the rows that have weight.
    pub fn validate(&self, rows: usize, task: Task) -> Result<()> {
        if rows == 0 {
            return Err(Error::Data("the data has no rows".into()));
        }
        let single = matches!(task, Task::Classification { .. } | Task::Ranking);
        if self.targets.is_empty() || (single && self.targets.len() > 1) {
            let found = self.targets.len();
            return Err(Error::Data(format!("{found} target columns do not suit the task")));
        }
        if let Some(weights) = &self.weights {
            check(LabelRole::Weight, weights, rows, |_, weight| {
                finite(weight).or((weight < 0.0).then_some("must not be negative"))
            })?;
            if weights.iter().all(|&weight| weight == 0.0) {
                return Err(Error::Data("every weight is zero".into()));
            }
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
