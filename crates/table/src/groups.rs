//! Ids of groups, such as queries, as codes in the order of their values.

use sapwood_core::{Column, MISSING_INTEGER, MISSING_LEVEL};
use serde::{Deserialize, Serialize};

use crate::schema::convert::{self, borrowed_numbers};
use crate::schema::distinct::{has_weight, levels};
use crate::schema::tally::Tally;
use crate::{Levels, Result, TableColumn};

/// The distinct ids in some blocks of a column of groups. It holds each id once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupSurvey(Tally);

impl GroupSurvey {
    /// Surveys one block, in which only the rows that have weight count.
    pub fn new(column: TableColumn<'_>, weights: Option<&[f64]>) -> Result<Self> {
        Ok(Self(Tally::new(&column.distinct(weights)?, |_| true)))
    }

    /// Adds the survey of the rows that follow these.
    pub fn merge(&mut self, later: Self) {
        self.0.merge(later.0);
    }

    /// Adds a block in a single pass, and gives each row a number that stands for its id until
    /// [`Self::renumber`] has been called. A missing id is [`MISSING_LEVEL`].
    pub fn number(&mut self, column: TableColumn<'_>) -> Result<Vec<u32>> {
        Ok(column.distinct(None)?.into_codes(|value| match value.is_missing() {
            true => MISSING_LEVEL,
            false => self.0.add(value.into(), 1),
        }))
    }

    /// Turns the results of [`Self::number`] into codes in the order of the ids' values.
    pub fn renumber(&self, numbers: &mut [u32]) {
        let groups = levels(self.0.values());
        let codes: Vec<_> = self.0.values().map(|value| groups.code(value)).collect();
        numbers.iter_mut().for_each(|it| *it = *codes.get(*it as usize).unwrap_or(&MISSING_LEVEL));
    }

    /// The ids in the order of their codes, for [`TableColumn::encode_groups`].
    pub fn finish(self) -> Levels {
        levels(self.0.values())
    }
}

impl TableColumn<'_> {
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
            _ => {
                let distinct = self.distinct(weights)?;
                let groups = levels(distinct.weighted().map(|(value, _)| value));
                distinct.into_codes(|value| groups.code(value))
            }
        };
        self.complete(codes, weights)
    }

    /// One block's part of [`Self::group_codes`], given the `groups` of all the blocks.
    pub fn encode_groups(&self, groups: &Levels, weights: Option<&[f64]>) -> Result<Vec<u32>> {
        let codes = convert::codes(self.raw(), groups).map_err(|fault| self.blame(fault))?;
        self.complete(codes, weights)
    }

    fn complete(&self, codes: Vec<u32>, weights: Option<&[f64]>) -> Result<Vec<u32>> {
        match (0..codes.len()).find(|&row| codes[row] == MISSING_LEVEL && has_weight(weights)(row))
        {
            Some(row) => Err(self.error(Some(row), "is missing, but every row needs a group")),
            None => Ok(codes),
        }
    }
}
