//! A column as a target, weights, groups or times.

use std::borrow::Cow;

use foldhash::HashSet;
use sapwood_core::{Column, MISSING_INTEGER, MISSING_LEVEL};

use crate::error::Fault;
use crate::raw::Value;
use crate::schema::convert::borrowed_numbers;
use crate::schema::distinct::{Distinct, ordered, typed};
use crate::schema::infer::{has_padded_codes, has_weight, infer, is_literal, is_mostly, is_number};
use crate::text::{self, Reader};
use crate::{Kind, Level, Levels, RawColumn, Result, TableColumn, small_classes};

/// The most classes of a target.
const MAX_CLASSES: usize = 10_000;

/// The most distinct whole numbers that are taken for classes when no task is given.
const MAX_INFERRED_CLASSES: usize = 20;

/// What a target column appears to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetKind {
    /// Quantities, for regression.
    Numbers,
    /// Labels, for classification.
    Classes {
        /// How many distinct ones.
        count: usize,
    },
}

impl<'t> TableColumn<'t> {
    /// A target or weights as numbers; NaN is missing.
    pub fn numbers(&self) -> Result<Cow<'t, [f64]>> {
        if let RawColumn::F64(values) = self.raw()
            && let Some(values) = values.as_slice()
        {
            return Ok(values.into());
        }
        Ok(match (self.raw(), borrowed_numbers(self.raw())) {
            (RawColumn::I8(values), _) => values.iter().map(|&value| value.into()).collect(),
            (_, Some(column)) => floats(&column),
            _ => {
                let reader = Reader::new(self.raw());
                self.raw().map(|value| reader.float(value)).map_err(|fault| self.blame(fault))?
            }
        }
        .into())
    }

    /// Numbers, dates or durations as numbers in the same order; NaN is missing.
    pub fn times(&self) -> Result<Vec<f64>> {
        match infer(self.raw(), false, None).map_err(|fault| self.blame(fault))? {
            (Kind::Number | Kind::Time(_) | Kind::Duration(_) | Kind::Empty, columns) => {
                Ok(floats(&columns[0]))
            }
            _ => Err(self.error(None, "must hold numbers or dates to serve as the time")),
        }
    }

    /// Ids of any type as codes in the order of their values. A missing id is an error, unless
    /// its row has no weight.
    pub fn group_codes(&self, weights: Option<&[f64]>) -> Result<Vec<u32>> {
        let codes = match borrowed_numbers(self.raw()) {
            // Rows usually come query by query, and then need no hashing.
            Some(Column::I64(ids))
                if weights.is_none()
                    && ids.iter().is_sorted()
                    && ids.first() != Some(&MISSING_INTEGER) =>
            {
                let mut code = 0;
                let next = |row: usize| {
                    code += u32::from(ids[row] != ids[row.saturating_sub(1)]);
                    code
                };
                (0..ids.len()).map(next).collect()
            }
            _ => self.distinct(weights)?.into_levels().1,
        };
        match (0..codes.len()).find(|&row| codes[row] == MISSING_LEVEL && has_weight(weights)(row))
        {
            Some(row) => Err(self.error(Some(row), "is missing, but every row needs a group")),
            None => Ok(codes),
        }
    }

    /// Whether this target holds classes or numbers.
    ///
    /// Text, booleans and categories are classes. So are whole numbers with two distinct values, or
    /// with values less than 20 apart that occur five times on average. Other numbers are quantities.
    pub fn target_kind(&self, weights: Option<&[f64]>) -> Result<TargetKind> {
        let (raw, has_weight) = (self.raw(), has_weight(weights));
        let first =
            raw.values().map_err(|fault| self.blame(fault))?.find(|value| !value.is_missing());
        let labelled = raw.is_categorical() || first.is_some_and(|first| is_literal(raw, first));
        match self.numbers() {
            _ if labelled => {}
            Ok(numbers) => {
                let (mut seen, mut rows) = (HashSet::default(), 0);
                for (_, &number) in
                    numbers.iter().enumerate().filter(|&(row, n)| has_weight(row) && !n.is_nan())
                {
                    seen.insert(number as i64);
                    rows += 1;
                    if number.fract() != 0.0 || seen.len() > MAX_INFERRED_CLASSES {
                        return Ok(TargetKind::Numbers);
                    }
                }
                let count = seen.len();
                let span =
                    seen.iter().max().zip(seen.iter().min()).map_or(0, |(a, b)| a.abs_diff(*b));
                let coded = count > 2 && span < MAX_INFERRED_CLASSES as u64 && rows >= 5 * count;
                return Ok(if count == 2 || coded || has_padded_codes(raw) {
                    TargetKind::Classes { count }
                } else {
                    TargetKind::Numbers
                });
            }
            Err(error) if is_mostly(&self.distinct(weights)?, is_number) => return Err(error),
            Err(_) => {}
        }
        Ok(TargetKind::Classes { count: self.fit_classes(weights)?.0.len() })
    }

    /// The classes of the rows that have weight, ordered by value, and each row's position among
    /// them. A continuous target is refused.
    pub fn fit_classes(&self, weights: Option<&[f64]>) -> Result<(Levels, Vec<f64>)> {
        if let Some((classes, positions)) = small_classes::fit(self.raw(), weights) {
            return Ok((Levels::new(classes)?, positions));
        }
        let distinct = self.distinct(weights)?;
        // As a class, "None" is a word like any other.
        let is_class = |value: &Value<'_>| !value.is_missing() || value.text() == Some("None");
        let reader = Reader::new(self.raw());
        let number = |cell: &str| {
            let number = reader.number(Value::Cell(cell)).ok()?;
            (number != Value::Missing && !text::has_leading_zero(cell)).then_some(number)
        };
        let whole = |cell: &str| text::canonical_number(cell).or_else(|| number(cell));
        let mut classes =
            typed(distinct.weighted().map(|(value, _)| value).filter(is_class), whole);
        let is_continuous = |class: &&Level| matches!(class, Level::Float(x) if x.fract() != 0.0);
        if let Some(class) =
            classes.iter().find(is_continuous).filter(|_| !self.raw().is_categorical())
        {
            let problem = format!(
                "is continuous: {class} is not a class. Unknown label type for a classifier; use regression"
            );
            return Err(self.error(None, problem));
        }
        let (count, rows) = (classes.len(), distinct.ids.len());
        if count > MAX_CLASSES || (count > 100 && count > rows / 2) {
            let problem = format!(
                "has {count} distinct values in {rows} rows, too many for classes (at most \
                 {MAX_CLASSES}, with two rows each on average); if it is continuous, use regression"
            );
            return Err(self.error(None, problem));
        }
        classes = ordered(classes).to_vec();
        // scikit-learn's metrics expect the columns of text classes in the order of `np.unique`.
        if classes.iter().all(|class| class.as_text().is_some()) {
            classes.sort_by(|a, b| a.as_text().cmp(&b.as_text()));
        }
        let classes = Levels::new(classes)?;
        let positions = self.positions(distinct, &classes, weights)?;
        Ok((classes, positions))
    }

    /// Each row's position among known classes. A missing or unknown label is an error, unless
    /// its row has no weight.
    pub fn encode_classes(&self, classes: &Levels, weights: Option<&[f64]>) -> Result<Vec<f64>> {
        self.positions(self.distinct(weights)?, classes, weights)
    }

    fn distinct(&self, weights: Option<&[f64]>) -> Result<Distinct<'t>> {
        Distinct::new(self.raw(), has_weight(weights)).map_err(|fault| self.blame(fault))
    }

    fn positions(
        &self,
        distinct: Distinct<'_>,
        classes: &Levels,
        weights: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        let reader = Reader::new(self.raw());
        let codes = distinct.into_codes(|value| match (classes.code(value), value) {
            (MISSING_LEVEL, Value::Cell(_)) => {
                reader.number(value).map_or(MISSING_LEVEL, |n| classes.code(n))
            }
            (code, _) => code,
        });
        let unknown = |&row: &usize| codes[row] == MISSING_LEVEL && has_weight(weights)(row);
        if let Some(row) = (0..codes.len()).find(unknown) {
            let problem = match self.raw().values().into_iter().flatten().nth(row) {
                Some(value) if !value.is_missing() => {
                    format!("has {}, which is not one of the model's classes", value.quoted())
                }
                _ => "is missing (NaN), but every row needs a class".into(),
            };
            return Err(self.blame(Fault::at(row, problem)));
        }
        Ok(codes
            .into_iter()
            .map(|code| if code == MISSING_LEVEL { 0.0 } else { code.into() })
            .collect())
    }
}

fn floats(numbers: &Column<'_>) -> Vec<f64> {
    let float = |&value: &i64| if value == MISSING_INTEGER { f64::NAN } else { value as f64 };
    match numbers {
        Column::F64(values) => values.to_vec(),
        Column::F32(values) => values.iter().map(|&value| value.into()).collect(),
        Column::I64(values) => values.iter().map(float).collect(),
        _ => unreachable!("numbers have one of three types"),
    }
}
