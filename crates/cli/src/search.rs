//! `sapwood search`.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use sapwood::search::{
    Candidate, DEFAULT_TIME_BUDGET, Pool, Recipe, ReplayEntry, Search, SearchDeclaration,
    SearchParams, Searched,
};
use sapwood::{Ending, Value, table};
use serde_json::Value as Json;

use crate::board::{self, Board};
use crate::failure::{Failure, Outcome};
use crate::learning::Learning;
use crate::parameters::{self, Settled, named_flag, switch};
use crate::progress::spinner;
use crate::signals::cancel_on_signals;
use crate::text::{counted, warn};
use crate::{files, summary, values};

#[derive(Args)]
#[command(mut_args = for_search)]
pub struct Searching {
    /// Try only these kinds: boosted, forest, extra_trees, linear, mlp
    #[arg(long, value_name = "KINDS", value_delimiter = ',', help_heading = HEADING)]
    candidate_pool: Vec<String>,
    /// Train only the winners of an earlier search, from its --save-replay
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    replay: Option<PathBuf>,
    /// Write each iteration's winner to this JSON file
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    save_replay: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    learning: Learning,
}

impl Searching {
    pub fn run(self, json: bool, output: &mut dyn Write) -> Outcome {
        let began = Instant::now();
        let (Settled { mut params, before, after }, settings, pool) = self.settle()?;
        let replay = self.replay.as_deref().map(read_replay).transpose()?.unwrap_or_default();
        let saved = &self.learning.output;
        let outputs = || [saved].into_iter().chain(&self.save_replay);
        outputs().try_for_each(|path| files::check_writable(path))?;
        if self.save_replay.as_ref() == Some(saved) {
            return Err(Failure::Usage("--save-replay and --output name the same file".into()));
        }
        let source = self.learning.open()?;
        for path in outputs() {
            let inputs = source.files().chain(self.learning.side_files());
            files::check_not_an_input(path, inputs.chain(self.replay.as_deref()))?;
        }
        let reading = spinner("Reading");
        let table = params.threads().install(|| source.read())?;
        drop(reading);
        parameters::resolve_columns(&mut params, &table);
        self.learning.check_target(&table)?;

        let board = Board::default();
        let mut search = Search::new(self.learning.roles(&table))
            .params(params)
            .before(before)
            .after(after)
            .settings(settings)
            .replay(replay)
            .began(began)
            .cancel(cancel_on_signals()?)
            .observer(move |standing| {
                board.show(standing);
                ControlFlow::Continue(())
            });
        search = self.learning.task().into_iter().fold(search, Search::task);
        let searched = pool.into_iter().fold(search, Search::generator).run()?;
        let model = searched.model()?;
        model.save(saved)?;
        if let Some(path) = &self.save_replay {
            table::write_atomically(path, |file| writeln!(file, "{:#}", replay_json(&searched)))
                .map_err(|error| table::Error::io(path, error))?;
        }
        let failures = searched.reports.iter().filter_map(|report| {
            Some(format!("skipped the candidate {}: {}", report.name, report.failure.as_ref()?))
        });
        model.warnings().into_iter().chain(failures).for_each(|warning| warn(&warning));

        let printed = print(&searched, table.rows(), began, saved, json, output);
        if model.ending() == Ending::Interrupted {
            let saved = saved.display();
            return Err(Failure::Failed(format!(
                "interrupted; the best ensemble so far is in {saved}"
            )));
        }
        printed
    }

    /// The settings of the TOML file, and over them those of the flags.
    fn settle(&self) -> Outcome<(Settled, SearchParams, Option<Pool>)> {
        let (mut settings, mut pool) = (SearchParams::default(), None);
        let mut set = |name: &str, value: &Value| {
            if name == "candidate_pool" {
                return Some(read_pool(value).map(|read| pool = Some(read)));
            }
            let is_known = SearchParams::DECLARATIONS.iter().any(|declared| declared.name == name);
            is_known.then(|| Ok(settings.set(name, value)?))
        };
        let settled = self.learning.parameters.settle(&mut set)?;
        let kinds = Value::List(self.candidate_pool.iter().cloned().map(Value::Text).collect());
        let kinds = (!self.candidate_pool.is_empty()).then_some(("candidate_pool", kinds));
        for (name, value) in self.settings.0.iter().chain(&kinds) {
            set(name, value).transpose()?;
        }
        Ok((settled, settings, pool))
    }
}

/// Words the flags that a search shares with a fit, and hides those that it has no use for.
fn for_search(flag: Arg) -> Arg {
    let help = match flag.get_id().as_str() {
        "memory_limit" | "scratch" | "query_file" => return flag.hide(true),
        "task" => "regression, classification or multi-label; inferred unless given".into(),
        "objective" => "The loss: any that `sapwood train` takes, but for ranking or cox".into(),
        "time_budget" => format!(
            "The seconds to search for; {DEFAULT_TIME_BUDGET} unless --max-iterations or --replay is given"
        ),
        _ => return flag,
    };
    flag.help(help).hide_possible_values(true)
}

/// A candidate without a name of its own gets its position after its kind.
fn read_pool(value: &Value) -> sapwood::Result<Pool> {
    let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
    let candidate = |(position, item)| {
        let mut recipe = Recipe::from_value(item, "candidate_pool")?;
        if recipe.name == recipe.kind.name() {
            recipe.name += &format!("{position}");
        }
        Ok(Arc::new(recipe) as Arc<dyn Candidate>)
    };
    items.iter().enumerate().map(candidate).collect::<sapwood::Result<_>>().map(Pool)
}

fn read_replay(path: &Path) -> Outcome<Vec<ReplayEntry>> {
    let (text, wrong) =
        (files::read_text(path)?, |problem: String| Failure::in_file(path, problem));
    let entries: Vec<Json> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| wrong(format!("must be a JSON list of a search's choices: {error}")))?;
    let entry = |json| {
        ReplayEntry::from_value(&values::from_json(json)).map_err(|error| wrong(error.to_string()))
    };
    entries.into_iter().map(entry).collect()
}

fn replay_json(searched: &Searched) -> Json {
    searched.replay.iter().map(|entry| values::to_json(&entry.to_value())).collect()
}

fn print(
    searched: &Searched,
    rows: usize,
    began: Instant,
    saved: &Path,
    json: bool,
    output: &mut dyn Write,
) -> Outcome {
    let (model, reports, seconds) =
        (&searched.own_part, &searched.reports, began.elapsed().as_secs_f64());
    if json {
        let mut described = summary::json(model);
        described["leaderboard"] = board::json(reports);
        described["replay"] = replay_json(searched);
        summary::add_run(&mut described, rows, seconds, saved);
        writeln!(output, "{described:#}")?;
        return Ok(());
    }
    summary::overview(model, output)?;
    board::print(reports, output)?;
    let (tried, rows) = (counted(reports.len(), "candidate"), counted(rows, "row"));
    writeln!(output, "\nTried {tried} on {rows} in {seconds:.2} s. Saved {}", saved.display())?;
    Ok(())
}

const HEADING: &str = "Search";

/// A flag for each declared setting, as they were typed.
struct Settings(Vec<(&'static str, Value)>);

fn flag(declared: &SearchDeclaration) -> Arg {
    let flag = named_flag(declared.name)
        .help(format!("{} [{}]", declared.description(), declared.accepts))
        .help_heading(HEADING);
    match declared.is_flag() {
        true => switch(flag),
        false => flag.value_name("VALUE").allow_negative_numbers(true),
    }
}

impl Args for Settings {
    fn augment_args(command: Command) -> Command {
        command.args(SearchParams::DECLARATIONS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = |declared: &SearchDeclaration| {
            Some((declared.name, Value::Text(matches.get_one::<String>(declared.name)?.clone())))
        };
        Ok(Self(SearchParams::DECLARATIONS.iter().filter_map(typed).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|settings| *self = settings)
    }
}
