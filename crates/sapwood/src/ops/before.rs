//! The ops before a fitted model. Rows without targets pass [`Signature::columns`], and rows with
//! them [`Signature::shape`].

use std::borrow::Cow;
use std::collections::HashSet;

use sapwood_core::{Column, Features};
use sapwood_ops::arrow_buffer::BooleanBuffer;
use sapwood_ops::{Batch, Mode, State};
use sapwood_table::{Kind, RawColumn, Table, copy_rows};

use super::in_chain;
use crate::dataset::{Opened, Shaped};
use crate::layout::Layout;
use crate::signature::{Ops, Signature};
use crate::{Dataset, Result};

/// The state for a fitted model's rows.
pub(super) fn lenient(mode: Mode, ds_id: &str) -> State<'_> {
    let mut state = State::new(mode).ds_id(ds_id);
    state.is_lenient = true;
    state
}

impl Ops {
    /// A later table's columns under the keys that they had in training.
    fn batch<'t>(
        &self,
        table: &'t Table<'_>,
        targets: &[String],
        state: &State<'_>,
    ) -> Result<Batch<'t>> {
        let mut batch = Batch::from(table);
        if table.default_target().is_some() {
            return Ok(batch);
        }
        if !self.named || table.names().is_none() {
            let (found, wanted) = (table.width(), self.columns.len());
            if found != wanted {
                let problem = format!(
                    "the data has {found} columns, but the model's ops start from {wanted}; \
                     without names on both sides, columns match by position"
                );
                return Err(table.error(problem).into());
            }
            batch.keys_mut().zip(&self.columns).for_each(|(key, own)| key.clone_from(own));
        } else if !batch.keys().eq(self.columns.iter().map(String::as_str)) {
            let needed = [self.before.needs(state), self.after.needs(state)].concat();
            let known: HashSet<&str> =
                self.columns.iter().chain(targets).chain(&needed).map(String::as_str).collect();
            let given: HashSet<&str> = table.columns().filter_map(|it| it.name()).collect();
            for name in self.columns.iter().chain(targets).chain(&needed) {
                let alike = (!given.contains(&**name)).then(|| table.column(name).ok()?.name());
                if let Some(spelt) = alike.flatten().filter(|spelt| !known.contains(spelt)) {
                    batch
                        .keys_mut()
                        .filter(|key| *key == spelt)
                        .for_each(|key| key.clone_from(name));
                }
            }
        }
        Ok(batch)
    }

    /// Whether an op reads or writes the key.
    pub(super) fn mentions(&self, key: &String) -> bool {
        let mut ops = self.before.ops().iter().chain(self.after.ops());
        ops.any(|op| op.reads().any(|read| read == key) || op.writes().contains(key))
    }

    /// Runs the ops before the model on `rows`, or on those that are set in `only`.
    pub(super) fn open<'d>(
        &self,
        rows: &'d Dataset<'d>,
        targets: &[String],
        roles: &[String],
        mode: Mode,
        only: Option<&BooleanBuffer>,
    ) -> Result<Opened<'d>> {
        let state = lenient(mode, rows.name());
        let batch = self.batch(rows.table(), targets, &state)?;
        let lends =
            |key: &String| mode != Mode::Infer && self.mentions(key) && !self.columns.contains(key);
        let mut opened = rows.open(batch, targets, lends, roles)?;
        opened.batch.spare(self.after.needs(&state));
        if let Some(only) = only {
            opened.batch.filter(only)?;
        }
        self.before.run(&mut opened.batch, &state).map_err(in_chain("before"))?;
        opened.forget_absent_weight(|key| mode != Mode::Train && self.mentions(key));
        Ok(opened)
    }
}

impl Signature {
    /// The ops, if any come before the model.
    pub(crate) fn shaping(&self) -> Option<&Ops> {
        self.ops.as_deref().filter(|ops| !ops.before.ops().is_empty())
    }

    fn shaping_for(&self, table: &Table<'_>) -> Option<&Ops> {
        self.shaping().filter(|_| !table.is_shaped())
    }

    /// The columns that it looks up by name, besides its features.
    pub(super) fn role_names(&self) -> Vec<String> {
        let others = self.weight.iter().chain(&self.group).chain(self.offset.iter().flatten());
        self.usual_targets().iter().chain(others).cloned().collect()
    }

    /// Rows after the ops of this mode, with all that comes with them.
    pub(crate) fn shape<'d>(&self, rows: &'d Dataset<'d>, mode: Mode) -> Result<Shaped<'d>> {
        match self.shaping_for(rows.table()) {
            Some(ops) => ops.open(rows, &self.targets, &self.role_names(), mode, None)?.close(),
            None => Ok(Shaped::unchanged(rows)),
        }
    }

    /// A table to predict, as the columns of the schema.
    pub(crate) fn columns<'t>(&self, table: &'t Table<'_>) -> Result<Features<'t>> {
        let Some(ops) = self.shaping_for(table) else { return Ok(self.schema.encode(table)?) };
        let state = lenient(Mode::Infer, "");
        let mut batch = ops.batch(table, &self.targets, &state)?;
        ops.before.run(&mut batch, &state).map_err(in_chain("before"))?;
        let shaped = batch.clone().into_table()?;
        let (columns, sparse) = self.schema.encode(&shaped)?.into_parts();
        let layout = Layout::new(&self.schema);
        let outlive = |(feature, column): (usize, Column<'_>)| -> Column<'t> {
            let field = self.schema.fields.get(layout.column_of(feature));
            let numbers = field.filter(|field| field.kind == Kind::Number);
            // What no op has touched is still borrowed from the caller.
            match (numbers.and_then(|field| batch.get(&field.name)), column) {
                (Some(RawColumn::F32(given)), _) => Column::F32(given.clone()),
                (Some(RawColumn::F64(given)), _) => Column::F64(given.clone()),
                (_, Column::F32(values)) => Column::F32(values.into_owned().into()),
                (_, Column::F64(values)) => Column::F64(values.into_owned().into()),
                (_, Column::I64(values)) => Column::I64(values.into_owned().into()),
                (_, Column::Levels { codes, levels }) => {
                    Column::Levels { codes: codes.into_owned().into(), levels }
                }
                (_, Column::LevelSets(sets)) => Column::LevelSets(sets),
            }
        };
        let columns = columns.into_iter().enumerate().map(outlive).collect();
        let sparse = sparse.map(|matrix| copy_rows(&matrix, 0..matrix.rows())).transpose()?;
        Ok(Features::new(table.rows(), columns, sparse)?)
    }

    /// Rows to predict. [`Self::columns`] sees their table alone, so the ops run here if they
    /// make an offset or if it matters which data set the rows are.
    pub(crate) fn shape_to_predict<'d>(&self, rows: &'d Dataset<'d>) -> Result<Shaped<'d>> {
        let offsets = rows.offset_names().or(self.offset.as_deref()).unwrap_or_default();
        let matters =
            |ops: &Ops| !rows.name().is_empty() || offsets.iter().any(|it| ops.mentions(it));
        match self.shaping().is_some_and(matters) {
            true => self.shape(rows, Mode::Infer),
            false => Ok(Shaped::unchanged(rows)),
        }
    }

    /// Refuses rows that have gone round the ops, rather than measure the model on other columns.
    pub(crate) fn check_is_shaped(&self, table: &Table<'_>) -> Result<()> {
        match self.shaping_for(table) {
            Some(_) => {
                Err(table.error("this cannot be done with a model that has `before` ops").into())
            }
            None => Ok(()),
        }
    }

    /// The ops, or for a model without any, those that change nothing.
    pub(super) fn ops_or_none(&self, table: &Table<'_>) -> Cow<'_, Ops> {
        let none = || Ops {
            columns: Batch::from(table).keys().map(String::from).collect(),
            named: true,
            ..Ops::default()
        };
        self.ops.as_deref().map_or_else(|| Cow::Owned(none()), Cow::Borrowed)
    }
}
