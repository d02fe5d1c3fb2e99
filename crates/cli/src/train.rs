//! `sapwood train`.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use sapwood::ops::Mode;
use sapwood::table::Source;
use sapwood::{Dataset, Ending, Files, Fit, FoldScores, Model};

use crate::failure::{Failure, Outcome};
use crate::learning::Learning;
use crate::parameters::{self, Settled};
use crate::progress::{Bar, spinner};
use crate::signals::cancel_on_signals;
use crate::text::{counted, warn};
use crate::{files, roles, summary};

/// In the help, they follow the target and the other columns.
const OWN_FLAGS: usize = 40;

#[derive(Args)]
pub struct Train {
    /// Cross-validate on this many folds before training on all rows
    #[arg(long, value_name = "K", display_order = OWN_FLAGS)]
    cv: Option<usize>,
    /// A table to measure after every round; the last one given drives early stopping
    #[arg(long, value_name = "FILE", display_order = OWN_FLAGS)]
    validation: Vec<PathBuf>,
    /// A name for each --validation in turn, for the ops that pick data sets by name
    #[arg(long, value_name = "NAME", value_parser = roles::ds_id, display_order = OWN_FLAGS)]
    ds_id: Vec<String>,
    /// Add rounds to this model
    #[arg(long, value_name = "MODEL", display_order = OWN_FLAGS)]
    warm_start: Option<PathBuf>,
    #[command(flatten)]
    learning: Learning,
}

impl Train {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        if !self.ds_id.is_empty() && self.ds_id.len() != self.validation.len() {
            return Err(Failure::Usage("give one --ds-id for each --validation".into()));
        }
        let Settled { mut params, before, after } = self.learning.parameters.settle(|_, _| None)?;
        files::check_writable(&self.learning.output)?;
        let earlier = self.warm_start.as_ref().map(Model::load).transpose()?;
        let others = self.validation.iter().map(|path| self.learning.reading.open(path));
        let sources: Vec<_> =
            [self.learning.open()].into_iter().chain(others).collect::<Outcome<_>>()?;
        let inputs = sources.iter().flat_map(Source::files).chain(self.learning.side_files());
        files::check_not_an_input(&self.learning.output, inputs.chain(self.warm_start.as_deref()))?;

        // Under a memory limit the fit reads the files itself, and their first rows give the names.
        let is_limited = params.memory_limit.is_some();
        let read = |source: &Source| match is_limited {
            true => source.blocks().next().expect("a source has a block"),
            false => source.read(),
        };
        let reading = spinner("Reading");
        let wanted = sources.iter().take(if is_limited { 1 } else { sources.len() });
        let tables =
            params.threads().install(|| wanted.map(read).collect::<Result<Vec<_>, _>>())?;
        drop(reading);
        parameters::resolve_columns(&mut params, &tables[0]);
        if earlier.is_none() {
            self.learning.check_target(&tables[0])?;
        }
        let blocks = Files::new(sources[0].clone(), |block| self.learning.roles(block));
        let validation =
            sources[1..].iter().map(|it| Files::new(it.clone(), |it| Dataset::new(it)));
        let validation: Vec<_> = validation.collect();
        let fit = if is_limited {
            validation
                .iter()
                .fold(Fit::in_blocks(&blocks), |fit, set| fit.validation_in_blocks(set))
        } else {
            let fit = Fit::new(self.learning.roles(&tables[0]));
            tables[1..].iter().map(Dataset::new).fold(fit, Fit::validation)
        };

        let mut bar = Bar::new();
        let mut fit = fit
            .params(params)
            .before(before)
            .after(after)
            .validation_names(&self.ds_id)
            .cancel(cancel_on_signals()?)
            .observer(move |progress| {
                bar.show(progress);
                ControlFlow::Continue(())
            });
        fit = self.learning.task().into_iter().fold(fit, Fit::task);
        fit = earlier.iter().fold(fit, Fit::warm_start);
        let folds = self.cv.map(|folds| fit.cross_validate(folds)).transpose()?;
        let start = Instant::now();
        let model = fit.run()?;
        let seconds = start.elapsed().as_secs_f64();
        model.save(&self.learning.output)?;
        model.warnings().iter().for_each(|warning| warn(warning));

        let rows = tables[0].rows().max(blocks.rows());
        let printed = self.print(&model, folds.as_deref(), rows, seconds, json, output);
        if model.ending() == Ending::Interrupted {
            let saved = self.learning.output.display();
            return Err(Failure::Failed(format!(
                "interrupted; the best model so far is in {saved}"
            )));
        }
        printed
    }

    fn print(
        &self,
        model: &Model,
        folds: Option<&[FoldScores]>,
        rows: usize,
        seconds: f64,
        json: bool,
        output: &mut dyn Write,
    ) -> Outcome {
        let saved: &Path = &self.learning.output;
        if json {
            let mut described = summary::json(model);
            if let Some(folds) = folds {
                described["cv"] = summary::folds_json(folds);
            }
            summary::add_run(&mut described, rows, seconds, saved);
            writeln!(output, "{described:#}")?;
        } else {
            summary::overview(model, output)?;
            folds.map_or(Ok(()), |folds| summary::folds(folds, output))?;
            let note = summary::filter_note(model, Mode::Train);
            let rows = counted(rows, "row") + note;
            writeln!(output, "\nTrained on {rows} in {seconds:.2} s. Saved {}", saved.display())?;
        }
        Ok(())
    }
}
