//! `sapwood retriever recommend`.

use std::io::Write;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use sapwood::ndarray::Array1;
use sapwood::retriever::{Found, Retriever, Search};
use sapwood::{Level, RawColumn, Table};

use super::shared::{Columns, typed};
use crate::failure::{Failure, Outcome};
use crate::files::{self, Input};
use crate::sink::Sink;
use crate::text::{counted, note};

/// Results are written this many rows at a time.
const BLOCK_ROWS: usize = 1 << 18;

#[derive(Args)]
#[command(
    override_usage = "sapwood retriever recommend [OPTIONS] <MODEL> <EVENTS|--history <ITEMS>|--similar <ITEMS>>"
)]
#[command(group = ArgGroup::new("request").required(true).args(["events", "history", "similar"]))]
pub struct Recommend {
    /// The retriever's file
    model: PathBuf,
    /// A table of events; each user's are that user's history
    events: Option<PathBuf>,
    /// One history instead, oldest first
    #[arg(long, value_name = "ITEMS", value_delimiter = ',', allow_negative_numbers = true)]
    history: Option<Vec<String>>,
    /// Find the items that are most like each of these instead
    #[arg(long, value_name = "ITEMS", value_delimiter = ',', allow_negative_numbers = true)]
    similar: Option<Vec<String>>,
    /// Write to this .csv, .tsv or .parquet file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    width: Width,
    /// Recommend only these items
    #[arg(long, value_name = "ITEMS", value_delimiter = ',', allow_negative_numbers = true)]
    allow: Option<Vec<String>>,
    /// Recommend only the items in this table's column of items
    #[arg(long, value_name = "FILE")]
    allow_file: Option<PathBuf>,
    /// Never recommend these items
    #[arg(long, value_name = "ITEMS", value_delimiter = ',', allow_negative_numbers = true)]
    deny: Vec<String>,
    /// Never recommend the items in this table's column of items
    #[arg(long, value_name = "FILE")]
    deny_file: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    input: Input,
}

#[derive(Args)]
pub struct Width {
    /// The number of items for each user
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    k: usize,
    /// The nodes to keep on each level; the retriever's own width, or k if that is more, unless given
    #[arg(long, value_name = "N")]
    beam: Option<usize>,
}

impl Width {
    pub fn search(&self) -> Search {
        Search { beam: self.beam, ..Search::top(self.k) }
    }
}

impl Recommend {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        let file = files::output_file(&self.output);
        if let Some(file) = file {
            files::check_writable(file)?;
            files::check_not_an_input(file, [self.model.as_path()])?;
        }
        let threads = self.input.threads()?;
        let retriever = Retriever::load(&self.model)?.with_threads(threads);
        let columns = self.columns.or(retriever.training().columns.clone());
        let listed = |ids: &[String], path: &Option<PathBuf>| {
            let from_file = path.as_deref().map(|path| self.input.ids(path, &columns.item, file));
            Outcome::Ok([typed(ids), from_file.transpose()?.unwrap_or_default()].concat())
        };
        let allow = listed(self.allow.as_deref().unwrap_or_default(), &self.allow_file)?;
        note_unknown(&retriever, &allow, "allowed item");
        let allow = (self.allow.is_some() || self.allow_file.is_some()).then_some(allow);
        let search =
            Search { allow, deny: listed(&self.deny, &self.deny_file)?, ..self.width.search() };
        note_unknown(&retriever, &search.deny, "denied item");

        let (asker, found, measure) = if let Some(path) = &self.events {
            let events = self.input.events(path, &columns, file)?;
            note_unknown(&retriever, events.items(), "item");
            (
                Some((&*columns.user, events.users().to_vec())),
                retriever.recommend_users(&events, &search)?,
                "score",
            )
        } else if let Some(items) = self.similar.as_deref().map(typed) {
            let found = retriever.similar(&items, &search)?;
            (Some(("like", items)), found, "similarity")
        } else {
            let history = typed(self.history.as_deref().unwrap_or_default());
            note_unknown(&retriever, &history, "item");
            (None, vec![retriever.recommend(&history, &search)?], "score")
        };
        let names = [asker.as_ref().map_or("", |it| it.0), "rank", &columns.item, measure];
        if let Some(at) = (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
            return Err(Failure::Failed(format!(
                "two columns of the output would be named `{}`",
                names[at]
            )));
        }
        threads.install(|| {
            let (mut sink, step) = (Sink::new(file, json, output)?, (BLOCK_ROWS / search.k).max(1));
            for first in (0..found.len().max(1)).step_by(step) {
                let askers = asker.as_ref().map(|(_, askers)| &askers[first..]);
                sink.write(&results(names, askers, &found[first..found.len().min(first + step)])?)?;
            }
            sink.finish()
        })
    }
}

fn note_unknown(retriever: &Retriever, items: &[Level], noun: &str) {
    let mut unknown = items.iter().filter(|item| !retriever.knows(item));
    if let Some(first) = unknown.next() {
        let (count, first) = (counted(1 + unknown.count(), noun), first.to_string());
        note(&format!("passed over {count} that the retriever does not know, such as {first:.60}"));
    }
}

/// A row for each item that was found.
fn results<'n>(
    names: [&'n str; 4],
    askers: Option<&[Level]>,
    found: &[Found<'_>],
) -> Outcome<Table<'n>> {
    let rows = || {
        found.iter().enumerate().flat_map(|(at, found)| (1..).zip(found).map(move |it| (at, it)))
    };
    // The shortest digits of a single float, rather than those of its exact value.
    let score = |score: f32| score.to_string().parse().unwrap_or(f64::NAN);
    let columns = [
        askers.map(|askers| {
            RawColumn::Scalars(rows().map(|(at, _)| askers[at].clone().into()).collect())
        }),
        Some(RawColumn::I64(Array1::from_iter(rows().map(|(_, (rank, _))| rank)).into())),
        Some(RawColumn::Scalars(rows().map(|(_, (_, found))| found.0.clone().into()).collect())),
        Some(RawColumn::F64(
            Array1::from_iter(rows().map(|(_, (_, found))| score(found.1))).into(),
        )),
    ];
    Ok(Table::from_columns(
        names.into_iter().zip(columns).filter_map(|(name, it)| Some((name, it?))),
    )?)
}
