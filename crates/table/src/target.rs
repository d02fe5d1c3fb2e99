//! A column as a target, weights or times.

use std::borrow::Cow;

use sapwood_core::MISSING_LEVEL;

use crate::error::Fault;
use crate::raw::Value;
use crate::schema::convert::{self, ReadTime, borrowed_numbers, floats};
use crate::schema::distinct::{Distinct, has_weight};
use crate::text::Reader;
use crate::{Levels, RawColumn, Result, TableColumn, TargetKind, TargetSurvey, small_classes};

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
            _ => self.reader().floats().map_err(|fault| self.blame(fault))?,
        }
        .into())
    }

    /// Numbers as they are, and dates or durations in microseconds; NaN is missing.
    pub fn times(&self) -> Result<Vec<f64>> {
        let reader = self.reader();
        let microseconds = |read: ReadTime<'t>| {
            let split = |it: i128| it.div_euclid(1_000) as f64 + it.rem_euclid(1_000) as f64 / 1e3;
            self.raw().map_recurring(|value| Ok(read(&reader, value)?.map_or(f64::NAN, split)))
        };
        // The reading that got furthest is the one that was meant.
        let further = |a: Fault, b: Fault| if b.row > a.row { b } else { a };
        let times = convert::numbers(&reader).map(|numbers| floats(&numbers));
        let times = times
            .or_else(|fault| microseconds(Reader::time).map_err(|other| further(other, fault)))
            .or_else(|fault| microseconds(Reader::duration).map_err(|other| further(fault, other)));
        times.map_err(|Fault { row, problem }| {
            self.error(
                row,
                format!("{problem}; it must hold numbers or dates to serve as the time"),
            )
        })
    }

    /// Whether this target holds classes or numbers, by the rule of [`TargetSurvey::kind`].
    pub fn target_kind(&self, weights: Option<&[f64]>) -> Result<TargetKind> {
        TargetSurvey::new(*self, weights)?.kind()
    }

    /// The classes of the rows that have weight, ordered by value, and each row's position among
    /// them. A continuous target is refused.
    pub fn fit_classes(&self, weights: Option<&[f64]>) -> Result<(Levels, Vec<f64>)> {
        if let Some((classes, positions)) = small_classes::fit(self.raw(), weights) {
            return Ok((Levels::new(classes)?, positions));
        }
        let (survey, distinct) = TargetSurvey::look(*self, weights)?;
        let classes = survey.classes()?;
        let distinct = distinct.map_or_else(|| self.distinct(weights), Ok)?;
        let positions = self.positions(distinct, &classes, weights)?;
        Ok((classes, positions))
    }

    /// Each row's position among known classes. A missing or unknown label is an error, unless
    /// its row has no weight.
    pub fn encode_classes(&self, classes: &Levels, weights: Option<&[f64]>) -> Result<Vec<f64>> {
        self.positions(self.distinct(weights)?, classes, weights)
    }

    pub(crate) fn distinct(&self, weights: Option<&[f64]>) -> Result<Distinct<'t>> {
        Distinct::new(self.raw(), has_weight(weights)).map_err(|fault| self.blame(fault))
    }

    fn positions(
        &self,
        distinct: Distinct<'_>,
        classes: &Levels,
        weights: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        let reader = self.reader();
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
