//! From blocks to the encoded data of a fit.

use std::borrow::Cow;

use sapwood_boost::{Data, Params};
use sapwood_core::site::{Shelf, Site};
use sapwood_core::{Cancel, Features};
use sapwood_table::{Finished, Levels, Survey, SurveyPlan, TargetSurvey};

use super::columns::{Columns, NumberTypes};
use super::survey::{Census, Merging};
use crate::dataset::{Block, Blocks, Resolved, Usual};
use crate::signature::Signature;
use crate::{Error, Result, Task};

pub(crate) struct Loader<'s> {
    pub site: &'s Site,
    pub shelf: &'s Shelf,
    pub cancel: &'s Cancel,
}

/// What the survey of some blocks says of how to store them.
struct Shape {
    rows: usize,
    groups: Option<Levels>,
    types: Option<Vec<NumberTypes>>,
}

impl<'s> Loader<'s> {
    /// [`Signature::fit`] for the rows of all the blocks.
    pub fn fit(
        &self,
        blocks: &dyn Blocks,
        asked: Option<Task>,
        params: &Params,
    ) -> Result<(Signature, Data<'s>)> {
        let merge_targets = |own: &mut TargetSurvey, later| {
            own.merge(later);
            Ok(())
        };
        let (mut census, mut targets) = (Census::new(), Merging::new(merge_targets));
        let (mut first, mut are_flags) = (None, true);
        let mut finished = self.survey(blocks, params, &SurveyPlan::default(), |block| {
            census.add(block)?;
            let implied = Task::implied(asked, params, block);
            first.get_or_insert_with(|| (implied, Signature::naming(block)));
            match (implied, &block.targets[..]) {
                (None | Some(Task::Classification), &[target]) => {
                    targets.add(TargetSurvey::new(target, block.weights.as_deref())?)?;
                }
                (None, _) => are_flags &= block.are_flags()?,
                _ => {}
            }
            Ok(())
        })?;
        let (implied, mut signature) = first.ok_or_else(no_blocks)?;
        let (rows, groups) = census.finish(self.site)?;
        let target = targets.finish(self.site)?;
        signature.task = match (implied, &target) {
            (Some(task), _) => task,
            (None, Some(target)) => Task::of_kind(target.kind()?),
            (None, None) => Task::of_several(!self.site.any(!are_flags)),
        };
        if let Some(target) = target.filter(|_| signature.task == Task::Classification) {
            signature.classes = target.classes()?;
            let subject = format!("column `{}`", signature.targets[0]);
            signature.check_classes(|problem| Error::Data(format!("{subject} {problem}")))?;
        }
        let fitted = loop {
            match finished.finish()? {
                Finished::Done(fitted) => break fitted,
                Finished::Again(plan) => {
                    finished = self.survey(blocks, params, &plan, |_| Ok(()))?
                }
            }
        };
        signature.schema = fitted.schema.clone();

        let shape = Shape { rows, groups, types: None };
        let data = self
            .load(blocks, &signature, Usual::default(), shape, |it| Ok(fitted.encode(it.table)?))?;
        signature.check_training(&data, Error::Data)?;
        Ok((signature, data))
    }

    /// [`Signature::encode_own`] for the rows of all the blocks.
    pub fn encode(&self, blocks: &dyn Blocks, signature: &Signature) -> Result<Data<'s>> {
        let mut census = Census::new();
        let mut types = vec![NumberTypes::default(); signature.schema.feature_count()];
        self.each(blocks, signature.usual(), |block, _| {
            census.add(block)?;
            let features = signature.own_features(block.table)?;
            let columns = features.columns().iter().filter(|column| column.rows() > 0);
            types.iter_mut().zip(columns).for_each(|(all, it)| all.merge(NumberTypes::of(it)));
            Ok(())
        })?;
        let (rows, groups) = census.finish(self.site)?;
        self.site.combine(&mut types, NumberTypes::merge);
        let shape = Shape { rows, groups, types: Some(types) };
        self.load(blocks, signature, signature.usual(), shape, |it| {
            signature.own_features(it.table)
        })
    }

    /// What `look` makes of the first block.
    pub fn first<T>(
        &self,
        blocks: &dyn Blocks,
        usual: Usual<'_>,
        mut look: impl FnMut(&Resolved<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut found = None;
        let ended = self.each(blocks, usual, |block, _| {
            found = Some(look(block));
            Err(Error::Cancelled)
        });
        found.unwrap_or_else(|| ended.and_then(|()| Err(no_blocks())))
    }

    fn each(
        &self,
        blocks: &dyn Blocks,
        usual: Usual<'_>,
        mut visit: impl FnMut(&Resolved<'_>, &Block<'_>) -> Result<()>,
    ) -> Result<()> {
        blocks.each(&mut |block| {
            self.cancel.check()?;
            visit(&block.rows.resolve(usual)?, block)
        })
    }

    /// One pass for the schema, which also shows each block to `visit`.
    fn survey(
        &self,
        blocks: &dyn Blocks,
        params: &Params,
        plan: &SurveyPlan,
        mut visit: impl FnMut(&Resolved<'_>) -> Result<()>,
    ) -> Result<Survey> {
        let mut surveys = Merging::new(Survey::merge);
        self.each(blocks, Usual::default(), |block, _| {
            visit(block)?;
            surveys.add(Survey::new(block.table, &block.roles(params), plan)?)
        })?;
        surveys.finish(self.site)?.ok_or_else(no_blocks)
    }

    fn load(
        &self,
        blocks: &dyn Blocks,
        signature: &Signature,
        usual: Usual<'_>,
        Shape { rows, groups, types }: Shape,
        features: impl for<'t> Fn(&'t Resolved<'_>) -> Result<Features<'t>>,
    ) -> Result<Data<'s>> {
        let mut columns = None;
        self.each(blocks, usual, |block, Block { numbers, .. }| {
            let (length, weights) = (block.table.rows(), block.weights.as_deref());
            if numbers.is_some_and(|numbers| numbers.len() != length) {
                return Err(Error::Data("a block needs one number for each of its rows".into()));
            }
            let codes = block.group.zip(groups.as_ref());
            let codes = codes.map(|(it, groups)| it.encode_groups(groups, weights)).transpose()?;
            let labels = block.labels(signature.encode_targets(block)?, codes.map(Cow::Owned))?;
            labels.validate_rows(length, signature.engine_task()).map_err(|it| block.locate(it))?;
            let data = Data { features: features(block)?, labels };
            let first = block.table.first_row();
            let number = |row: usize| numbers.map_or((first + row) as u32, |it| it[row]);
            let new = || Columns::new(&data, types.as_deref(), rows, self.site);
            columns.get_or_insert_with(new).push(&data, (0..length).map(number))
        })?;
        let data = columns.ok_or_else(no_blocks)?.lend(self.site, self.shelf)?;
        if signature.task == Task::Ranking {
            self.check_groups_are_whole(&data, groups.map_or(0, |groups| groups.len()))?;
        }
        Ok(data)
    }

    /// Ranking compares the rows of a group, which must therefore be with one worker.
    fn check_groups_are_whole(&self, Data { labels, .. }: &Data<'_>, groups: usize) -> Result<()> {
        let mut is_here = vec![false; groups];
        if let Some(codes) = &labels.groups {
            labels.live_rows().for_each(|row| is_here[codes[row] as usize] = true);
        }
        if self.site.total(is_here.into_iter().filter(|&is_here| is_here).count()) > groups {
            return Err(Error::Data("ranking needs all rows of a group at one worker".into()));
        }
        Ok(())
    }
}

/// Finds the block of the row that an engine's error is about, and words the error as one about
/// that block's file, column and line.
pub(crate) fn locate(
    blocks: &dyn Blocks,
    signature: &Signature,
    error: sapwood_core::Error,
) -> Error {
    let sapwood_core::Error::Label { role, mut row, ref problem, .. } = error else {
        return error.into();
    };
    let found = blocks.each(&mut |Block { rows, .. }| {
        let label = sapwood_core::Error::Label {
            role,
            validation_set: None,
            row,
            problem: problem.clone(),
        };
        match row.checked_sub(rows.table().rows()) {
            Some(rest) => row = rest,
            None => return Err(rows.resolve(signature.usual())?.locate(label)),
        }
        Ok(())
    });
    found.err().unwrap_or_else(|| error.into())
}

fn no_blocks() -> Error {
    Error::Data("the data has no blocks, not even an empty one".into())
}
