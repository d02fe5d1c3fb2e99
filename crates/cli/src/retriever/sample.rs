//! `sapwood retriever sample`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::retriever::{RecordCounts, RecordSampler, Records, RowWriter, Sampling, Slots};
use sapwood::{Cancel, Error};
use serde_json::json;

use super::shared::load_tree;
use crate::failure::{Failure, Outcome};
use crate::files::{self, Input};
use crate::signals::cancel_on_signals;
use crate::text::{counted, note};

#[derive(Args)]
pub struct Sample {
    /// A Paddle tree file, or a retriever
    tree: PathBuf,
    /// MultiSlot text if --slots is given, and otherwise Parquet or another table; - for standard input
    records: PathBuf,
    /// The slots of the text in their order, such as `history,item,label,price:float,key:text`
    #[arg(long, value_name = "NAMES")]
    slots: Option<String>,
    /// The slot that holds the target item; each row has its node's id there
    #[arg(long, value_name = "NAME", default_value = "item")]
    sample_slot: String,
    /// The slot that holds the label; positives keep it, and negatives have 0
    #[arg(long, value_name = "NAME", default_value = "label")]
    label_slot: String,
    /// Slots of items, which are turned into ids
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    history_slots: Vec<String>,
    /// The negatives on each level from the start layer down; 1 where the list runs out
    #[arg(long, value_name = "COUNTS", value_delimiter = ',')]
    negatives: Vec<usize>,
    /// The highest level that gives rows
    #[arg(long, value_name = "LEVEL", default_value_t = 1)]
    start_layer: usize,
    /// Above the leaves, put each history item's ancestor in its place
    #[arg(long, requires = "history_slots")]
    with_hierarchy: bool,
    /// Write the rows in a random order; many go through temporary files
    #[arg(long)]
    shuffle: bool,
    /// The seed of the negatives and the order
    #[arg(long, value_name = "N", default_value_t = 0)]
    random_state: u64,
    /// Write to this .parquet file, or file of MultiSlot text, instead of text to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
}

impl Sample {
    pub fn run(self, json: bool, output: &mut (dyn Write + Send)) -> Outcome {
        let file = files::output_file(&self.output);
        if json && file.is_none() {
            return Err(Failure::Usage(
                "--json prints the counts, so the rows need --output".into(),
            ));
        }
        let (tree, records, mut cancel) =
            (load_tree(&self.tree)?, self.records()?, Cancel::default());
        if let Some(file) = file {
            files::check_not_an_input(file, [&*self.tree, &self.records])?;
            if let Records::Table(source) = &records {
                files::check_not_an_input(file, source.files())?;
            }
            cancel = cancel_on_signals()?;
        }
        let Self { negatives, start_layer, with_hierarchy, random_state, .. } = self;
        let sampling = Sampling { negatives, start_layer, with_hierarchy, random_state };
        let Self { sample_slot, label_slot, history_slots, shuffle, .. } = self;
        let sampler =
            RecordSampler { sampling, sample_slot, label_slot, history_slots, shuffle, cancel };
        let counts = self.input.threads()?.install(|| {
            sampler.run(
                &tree,
                records,
                file.map_or_else(|| Ok(RowWriter::text(output)), RowWriter::file)?,
            )
        });
        let RecordCounts { records, skipped, rows } = match counts {
            Err(Error::Cancelled) => {
                return Err(Failure::Failed("interrupted; nothing was written".into()));
            }
            counts => counts?,
        };
        if skipped > 0 {
            let skipped = counted(skipped as usize, "record");
            note(&format!("skipped {skipped} with no target in `{}`", sampler.sample_slot));
        }
        if json {
            let counts = json!({"records": records, "skipped": skipped, "rows": rows});
            writeln!(output, "{counts:#}")?;
        } else if let Some(file) = file {
            let (rows, records) =
                (counted(rows as usize, "row"), counted(records as usize, "record"));
            writeln!(output, "Wrote {rows} for {records} to {}", file.display())?;
        }
        Ok(())
    }

    fn records(&self) -> Outcome<Records<'static>> {
        let Some(slots) = &self.slots else {
            return Ok(Records::Table(self.input.reading.open(&self.records)?));
        };
        let (slots, path): (Slots, _) = (slots.parse()?, self.records.clone());
        let text: Box<dyn BufRead + Send> = match path == Path::new("-") {
            true => Box::new(BufReader::new(io::stdin())),
            false => Box::new(BufReader::new(
                File::open(&path).map_err(|source| Error::Io { path: path.clone(), source })?,
            )),
        };
        Ok(Records::MultiSlot { text, path, slots })
    }
}
