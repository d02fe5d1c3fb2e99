//! What a target holds, and its classes, from a column that may come in blocks.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::raw::{Held, Value};
use crate::schema::distinct::{Distinct, has_weight, ordered, typed};
use crate::schema::look::{has_padded_codes, is_literal};
use crate::schema::summary::{Attempt, Mixture, is_number};
use crate::schema::tally::Tally;
use crate::{Error, Level, Levels, Result, TableColumn, text};

/// The most classes of a target.
const MAX_CLASSES: usize = 10_000;

/// Counting stops here, which leaves room for a few spellings of each class.
const MAX_SPELLINGS: usize = 4 * MAX_CLASSES;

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

/// A summary, of bounded size, of some blocks of a target column.
///
/// Merged in any grouping, but in the order of their rows, the surveys of all the blocks give what
/// [`TableColumn::target_kind`] and [`TableColumn::fit_classes`] give for the whole column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetSurvey {
    /// What starts a message, such as "a.csv: column `y` ".
    subject: String,
    rows: usize,
    categorical: bool,
    literal: bool,
    /// Whether every value is a number.
    numbers: Attempt<()>,
    padded: bool,
    /// The labels of the rows that have weight, unless there are too many.
    tally: Option<Tally>,
    /// The first number among those labels that has a fraction.
    fraction: Option<f64>,
    /// The number that each text among them spells, by the column's conventions.
    readings: BTreeMap<String, Held>,
}

impl TargetSurvey {
    /// Surveys one block, in which only the rows that have weight count.
    pub fn new(column: TableColumn<'_>, weights: Option<&[f64]>) -> Result<Self> {
        let (mut survey, distinct) = Self::look(column, weights)?;
        survey.literal = is_literal(column.raw()) || !column.values()?.any(|it| it.is_some());
        if let Some(distinct) = distinct {
            let reader = column.reader();
            let are_numbers = distinct.values.iter().all(|&value| reader.number(value).is_ok());
            let failure = if are_numbers { None } else { column.numbers().err() };
            survey.numbers =
                failure.map_or(Attempt::Read(()), |it| Attempt::Failed(it.to_string()));
            survey.padded = are_numbers && has_padded_codes(column.raw());
        }
        Ok(survey)
    }

    /// As much as [`Self::classes`] needs, with the block's values unless they are too many.
    pub(crate) fn look<'t>(
        column: TableColumn<'t>,
        weights: Option<&[f64]>,
    ) -> Result<(Self, Option<Distinct<'t>>)> {
        let all_count = weights.is_none_or(|weights| !weights.contains(&0.0));
        let limit = if all_count { MAX_SPELLINGS + 1 } else { usize::MAX };
        let distinct = Distinct::at_most(limit, column.raw(), has_weight(weights));
        let distinct = distinct.map_err(|fault| column.blame(fault))?;
        let distinct = distinct.filter(|it| it.weighted().count() <= MAX_SPELLINGS);
        let mut survey = Self {
            subject: column.error(None, "").to_string(),
            rows: column.raw().rows(),
            categorical: column.raw().is_categorical(),
            literal: false,
            numbers: Attempt::Read(()),
            padded: false,
            tally: distinct.as_ref().map(|distinct| Tally::new(distinct, |_| true)),
            fraction: None,
            readings: BTreeMap::new(),
        };
        let has_fraction = |number: &f64| number.is_finite() && number.fract() != 0.0;
        if let Some(distinct) = &distinct {
            let reader = column.reader();
            for (value, _) in distinct.weighted() {
                survey.fraction = survey.fraction.or(reader.float(value).ok().filter(has_fraction));
                if let Some(text) = value.text().filter(|it| text::canonical_number(it).is_none())
                    && let Ok(number) = reader.number(value)
                {
                    survey.readings.insert(text.into(), number.into());
                }
            }
        } else {
            match column.numbers() {
                Ok(numbers) => {
                    let rows = (0..numbers.len()).filter(|&row| has_weight(weights)(row));
                    survey.fraction = rows.map(|row| numbers[row]).find(has_fraction);
                }
                Err(error) => survey.numbers = Attempt::Failed(error.to_string()),
            }
        }
        Ok((survey, distinct))
    }

    /// Adds the survey of the rows that follow these.
    pub fn merge(&mut self, mut later: Self) {
        if later.rows == 0 {
            return;
        }
        self.categorical = (self.categorical && self.rows > 0) || later.categorical;
        self.rows += later.rows;
        self.literal &= later.literal;
        self.numbers = self.numbers.clone().merge(later.numbers, |(), ()| ());
        self.padded |= later.padded;
        self.fraction = self.fraction.or(later.fraction);
        self.tally = self.tally.take().zip(later.tally).and_then(|(mut tally, later)| {
            tally.merge(later);
            (tally.len() <= MAX_SPELLINGS).then_some(tally)
        });
        match self.tally {
            Some(_) => self.readings.append(&mut later.readings),
            None => self.readings.clear(),
        }
    }

    /// Whether the target holds classes or numbers.
    ///
    /// Text, booleans and categories are classes. So are whole numbers with two distinct values, or
    /// with values less than 20 apart that occur five times on average. Other numbers are quantities.
    pub fn kind(&self) -> Result<TargetKind> {
        let has_labels =
            self.tally.as_ref().is_none_or(|it| it.values().any(|it| !it.is_missing()));
        let has_strays = |tally: &Tally| Mixture::new(tally.counts(), is_number).has_strays();
        match &self.numbers {
            _ if self.categorical || (self.literal && has_labels) => {}
            Attempt::Failed(message) if self.tally.as_ref().is_none_or(has_strays) => {
                return Err(Error::Data(message.clone()));
            }
            Attempt::Failed(_) => {}
            _ => {
                return Ok(self
                    .coded()
                    .map_or(TargetKind::Numbers, |count| TargetKind::Classes { count }));
            }
        }
        Ok(TargetKind::Classes { count: self.classes()?.len() })
    }

    /// The number of classes, if the numbers look like the codes of classes.
    fn coded(&self) -> Option<usize> {
        let (mut seen, mut rows) = (BTreeSet::new(), 0);
        for (value, count) in self.tally.as_ref().filter(|_| self.fraction.is_none())?.counts() {
            let whole = match value.text().map_or(Some(value), |text| self.reading(text)) {
                Some(Value::Bool(truth)) => truth.into(),
                Some(Value::Integer(number)) => number,
                Some(Value::Float(number)) => number.is_finite().then_some(number as i64)?,
                Some(Value::Single(number)) => number.is_finite().then_some(number as i64)?,
                _ => continue,
            };
            seen.insert(whole);
            rows += count;
        }
        let (count, span) = (seen.len(), seen.last()?.abs_diff(*seen.first()?));
        let is_coded = count > 2 && span < MAX_INFERRED_CLASSES as u64 && rows >= 5 * count;
        (count <= MAX_INFERRED_CLASSES && (count == 2 || is_coded || self.padded)).then_some(count)
    }

    fn reading(&self, text: &str) -> Option<Value<'static>> {
        text::canonical_number(text).or_else(|| match *self.readings.get(text)? {
            Held::Integer(number) => Some(Value::Integer(number)),
            Held::Float(bits) => Some(Value::float(f64::from_bits(bits))),
            _ => None,
        })
    }

    /// The classes, ordered by value, for [`TableColumn::encode_classes`]. A continuous target is
    /// refused.
    pub fn classes(&self) -> Result<Levels> {
        let error = |problem| Err(Error::Data(format!("{}{problem}", self.subject)));
        // As a class, "None" is a word like any other.
        let is_class = |value: &Value<'_>| !value.is_missing() || value.text() == Some("None");
        let number = |cell: &str| self.reading(cell).filter(|_| !text::has_leading_zero(cell));
        let classes = self.tally.as_ref().map(|it| typed(it.values().filter(is_class), number));
        let continuous = match &classes {
            Some(classes) => classes.iter().find_map(|class| match *class {
                Level::Float(number) if number.fract() != 0.0 => Some(number),
                _ => None,
            }),
            None => self.fraction,
        };
        if let Some(number) = continuous.filter(|_| !self.categorical) {
            return error(format!(
                "is continuous: {number:?} is not a class. Unknown label type for a classifier; \
                 use regression"
            ));
        }
        let (count, rows) = (classes.as_ref().map(Vec::len), self.rows);
        let is_few = |it: &Vec<_>| it.len() <= MAX_CLASSES && it.len() <= (rows / 2).max(100);
        let Some(classes) = classes.filter(is_few) else {
            let count = count.map_or(format!("over {MAX_SPELLINGS}"), |count| count.to_string());
            return error(format!(
                "has {count} distinct values in {rows} rows, too many for classes (at most \
                 {MAX_CLASSES}, with two rows each on average); if it is continuous, use regression"
            ));
        };
        let mut classes = ordered(classes).to_vec();
        // scikit-learn's metrics expect the columns of text classes in the order of `np.unique`.
        if classes.iter().all(|class| class.as_text().is_some()) {
            classes.sort_by(|a, b| a.as_text().cmp(&b.as_text()));
        }
        Levels::new(classes)
    }
}
