//! Fits a schema to a table that comes in blocks.

use sapwood_core::{Features, SparseRows, threads};
use serde::{Deserialize, Serialize};

use super::encode::worth_sharing;
use super::fit::NO_FEATURES;
use super::look::look;
use super::storage::Storage;
use super::summary::{Content, MAX_LEVELS, Request, Summary, Verdict};
use super::{Field, Roles, Schema};
use crate::{Error, Result, Table};

/// What a pass over the blocks must find out. The first pass takes the default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SurveyPlan {
    /// By feature column; empty in the first pass.
    verdicts: Vec<Verdict>,
    max_levels: usize,
}

impl Default for SurveyPlan {
    fn default() -> Self {
        Self { verdicts: Vec::new(), max_levels: MAX_LEVELS }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum State {
    /// As an earlier pass found.
    Known(Verdict),
    Open(Box<Summary>, Request),
}

/// A summary of some blocks of a training table.
///
/// Merged in any grouping, but in the order of their rows, the surveys of all the blocks give the
/// schema that [`Schema::fit`] gives for the whole table. One pass does, unless a column changes
/// type between blocks or has over a million distinct values; three always do. Beyond one block's
/// values, a survey holds at most a million for each column.
///
/// ```no_run
/// use sapwood_table::{Finished, ReadOptions, Roles, Source, Survey, SurveyPlan};
///
/// let source = Source::open("data.csv", &ReadOptions::default())?;
/// let mut plan = SurveyPlan::default();
/// let fitted = loop {
///     let mut surveys = source.blocks().map(|it| Survey::new(&it?, &Roles::default(), &plan));
///     let mut all = surveys.next().expect("a source has a block")?;
///     surveys.try_for_each(|survey| all.merge(survey?))?;
///     match all.finish()? {
///         Finished::Done(fitted) => break fitted,
///         Finished::Again(next) => plan = next,
///     }
/// };
/// for block in source.blocks() {
///     println!("{} features", fitted.encode(&block?)?.count());
/// }
/// # Ok::<(), sapwood_table::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    rows: usize,
    named: bool,
    names: Vec<String>,
    states: Vec<State>,
    sparse_columns: usize,
    max_levels: usize,
    /// What starts a message about the table, such as "a.csv: ".
    prefix: String,
}

/// The end of a pass over all the blocks.
#[derive(Clone, Debug)]
pub enum Finished {
    /// The schema is settled.
    Done(Fitted),
    /// The blocks must be surveyed again, with this plan.
    Again(SurveyPlan),
}

/// A schema, with the type that each column of numbers has in the whole training table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fitted {
    /// What the model keeps.
    pub schema: Schema,
    storage: Vec<Option<Storage>>,
}

impl Survey {
    /// Surveys one block. The weights in `roles` are those of its rows.
    pub fn new(block: &Table<'_>, roles: &Roles<'_>, plan: &SurveyPlan) -> Result<Self> {
        let columns = roles.features(block)?;
        let first = Verdict::Again(Request { max_levels: plan.max_levels, ..Request::default() });
        let states = threads::map_if(worth_sharing(block), 0..columns.len(), |position| {
            let (column, declared) = columns[position];
            Ok(match plan.verdicts.get(position).unwrap_or(&first) {
                Verdict::Again(request) => {
                    let (summary, _) = look(column, declared, roles.weights, request)?;
                    // Later steps ask only whether there were candidates.
                    let candidates = request.candidates.as_ref().map(|_| Default::default());
                    State::Open(summary.into(), Request { candidates, ..*request })
                }
                settled => State::Known(settled.clone()),
            })
        });
        Ok(Self {
            rows: block.rows(),
            named: block.names().is_some(),
            names: columns.iter().map(|(column, _)| column.field_name()).collect(),
            states: states.into_iter().collect::<Result<_>>()?,
            sparse_columns: block.sparse().map_or(0, SparseRows::columns),
            max_levels: plan.max_levels,
            prefix: block.origin.prefix(None),
        })
    }

    /// The number of rows that were surveyed.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds the survey of the rows that follow these.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        if (self.named, &self.names) != (later.named, &later.names) {
            let problem = "these rows have other columns than those before them, or another order";
            return Err(Error::Data(format!("{}{problem}", later.prefix)));
        }
        // The types of a block without rows say nothing.
        if self.rows == 0 {
            self.states = later.states;
        } else if later.rows > 0 {
            let is_large = |state: &State| matches!(state, State::Open(it, _) if it.tally.as_ref().is_some_and(|it| it.len() > 4_096));
            let worthwhile = later.states.iter().any(is_large);
            let pairs = std::mem::take(&mut self.states).into_iter().zip(later.states);
            self.states = threads::map_if(worthwhile, pairs, |pair| match pair {
                (State::Open(own, request), State::Open(later, _)) => {
                    State::Open(own.merge(*later, &request).into(), request)
                }
                (own, _) => own,
            });
        }
        self.rows += later.rows;
        self.sparse_columns = self.sparse_columns.max(later.sparse_columns);
        Ok(())
    }

    /// Ends a pass in which every block was surveyed.
    pub fn finish(self) -> Result<Finished> {
        let error = |problem: &str| Error::Data(format!("{}{problem}", self.prefix));
        let verdicts = threads::map(self.states.into_iter().zip(&self.names), |pair| match pair {
            (State::Known(verdict), _) => Ok(verdict),
            (State::Open(summary, _), name) if matches!(summary.content, Content::Both) => {
                Err(error(&format!("column `{name}` has lists in some rows, but not in others")))
            }
            (State::Open(summary, request), _) => summary.verdict(&request),
        });
        let verdicts: Vec<_> = verdicts.into_iter().collect::<Result<_>>()?;
        if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Again(_))) {
            return Ok(Finished::Again(SurveyPlan { verdicts, max_levels: self.max_levels }));
        }
        let fields = verdicts.into_iter().zip(self.names).map(|pair| match pair {
            (Verdict::Settled(kind, storage), name) => (Field { name, kind }, storage),
            (Verdict::Again(_), _) => unreachable!("every column is settled"),
        });
        let (fields, storage) = fields.unzip();
        let schema = Schema { named: self.named, fields, sparse_columns: self.sparse_columns };
        if schema.feature_count() == 0 {
            return Err(error(NO_FEATURES));
        }
        Ok(Finished::Done(Fitted { schema, storage }))
    }
}

impl Fitted {
    /// Encodes a surveyed block, with the values and types that its rows have in the whole table.
    pub fn encode<'t>(&self, block: &'t Table<'_>) -> Result<Features<'t>> {
        self.schema.convert(block, |field, column| match self.storage.get(field) {
            Some(Some(storage)) => storage.cast(column),
            _ => column,
        })
    }
}

#[cfg(test)]
mod tests {
    use sapwood_core::random::{Key, Purpose};

    use super::*;
    use crate::{Kind, Level, Portable, RawColumn, Scalar};

    /// The levels of `words` under a limit of 20, and the number of passes.
    fn crowded(words: &[String], block_rows: usize) -> (Vec<Level>, usize) {
        let mut plan = SurveyPlan { max_levels: 20, ..SurveyPlan::default() };
        for passes in 1.. {
            let mut surveys = words.chunks(block_rows).map(|words| {
                let words = words.iter().map(|word| Scalar::Text(word.into())).collect();
                let block = Table::from_columns([("x", RawColumn::Scalars(words))]).unwrap();
                Survey::new(&block, &Roles::default(), &plan).unwrap()
            });
            let mut all = surveys.next().unwrap();
            for survey in surveys {
                all.merge(survey).unwrap();
                assert!(all.to_bytes().len() < 1_500, "the survey grows with the rows");
            }
            match all.finish().unwrap() {
                Finished::Again(next) => plan = SurveyPlan::from_bytes(&next.to_bytes()).unwrap(),
                Finished::Done(fitted) => match &fitted.schema.fields[0].kind {
                    Kind::Category(levels) => return (levels.to_vec(), passes),
                    _ => return (Vec::new(), passes),
                },
            }
        }
        unreachable!()
    }

    #[test]
    fn too_many_values_leave_the_common_ones_whatever_the_blocks() {
        let key = Key::new(1, Purpose::BinSample);
        let word = |row: u64| match key.uniform(row) {
            _ if row.is_multiple_of(10) => "a tenth".into(),
            _ if row % 10 == 1 || row == 2 => "over a tenth".into(),
            _ if row > 800 => "late".into(),
            draw => format!("id {}", (draw * 300.0) as usize),
        };
        let words: Vec<String> = (0..1_000).map(word).collect();
        let ids: Vec<String> = (0..1_000).map(|row| format!("id {row}")).collect();
        let common = ["late", "over a tenth"].map(|word| Level::Text(word.into()));
        for block_rows in [1, 7, 64, 333, 1_000] {
            assert_eq!(crowded(&words, block_rows).0, common);
            assert_eq!(crowded(&ids, block_rows), (Vec::new(), 1));
        }
    }
}
