//! The flags that say how to read a table, and the checks of an output path.

use std::fs;
use std::path::Path;

use clap::Args;
use sapwood::table::{self, Source};
use sapwood::{ReadOptions, Table, Threads};

use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(next_help_heading = "Reading tables (found from the file unless given)")]
pub struct Reading {
    /// The kind of file: csv, tsv, parquet, libsvm or xlsx
    #[arg(long, value_parser = option("format"))]
    format: Option<String>,
    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHARACTER", value_parser = option("delimiter"))]
    delimiter: Option<String>,
    /// The mark before a number's fraction: point or comma
    #[arg(long, value_name = "MARK", value_parser = option("decimal"))]
    decimal: Option<String>,
    /// Whether 03/04/2026 has its day or its month first: dmy or mdy
    #[arg(long, value_name = "ORDER", value_parser = option("date_order"))]
    date_order: Option<String>,
    /// The encoding of text, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = option("encoding"))]
    encoding: Option<String>,
    /// The sheet of a workbook in which several have data
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

fn option(name: &'static str) -> impl Fn(&str) -> Result<String, String> + Clone {
    move |value| match ReadOptions::default().set(name, value) {
        Ok(()) => Ok(value.into()),
        Err(rule) => Err(format!("it {rule}")),
    }
}

impl Reading {
    pub fn read(&self, path: &Path, threads: Threads) -> Outcome<Table<'static>> {
        let source = self.open(path)?;
        Ok(threads.install(|| source.read())?)
    }

    pub fn open(&self, path: &Path) -> Outcome<Source> {
        let mut options = ReadOptions::default();
        for (name, value) in [
            ("format", &self.format),
            ("delimiter", &self.delimiter),
            ("decimal", &self.decimal),
            ("date_order", &self.date_order),
            ("encoding", &self.encoding),
            ("sheet", &self.sheet),
        ] {
            let set = value.iter().try_for_each(|value| options.set(name, value));
            set.expect("the flags were checked");
        }
        Ok(Source::open(path, &options)?)
    }
}

/// Splits `a,b` into names, unless the table has a column of that very name.
pub fn column_names(lists: &[impl AsRef<str>], table: &Table<'_>) -> Vec<String> {
    let names = lists.iter().map(AsRef::as_ref).flat_map(|list| {
        let whole = table.column(list).is_ok();
        list.split(move |letter| letter == ',' && !whole)
    });
    names.map(String::from).collect()
}

pub fn check_writable(output: &Path) -> Outcome {
    table::check_writable(output)
        .map_err(|error| Failure::Failed(format!("cannot write {}: {error}", output.display())))
}

pub fn check_not_an_input<'p>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'p Path>,
) -> Outcome {
    let target = fs::canonicalize(output).ok().filter(|target| target.is_file());
    let file = |input: &Path| match input == Path::new("-") {
        true => fs::canonicalize("/dev/stdin").ok(),
        false => fs::canonicalize(input).ok(),
    };
    if target.is_some() && inputs.into_iter().any(|input| file(input) == target) {
        let output = output.display();
        return Err(Failure::Usage(format!(
            "{output} is an input of this command; choose another output"
        )));
    }
    Ok(())
}
