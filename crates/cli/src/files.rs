//! The flags that say how to read a table, and the checks of an output path.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use sapwood::table::{self, Source};
use sapwood::{Params, ReadOptions, Table, Threads, Value};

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

/// How to read tables, and on how many threads to work.
#[derive(Args)]
pub struct Input {
    /// The number of threads; all that are available unless given
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    n_jobs: Option<i64>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Input {
    pub fn threads(&self) -> Outcome<Threads> {
        let mut params = Params::default();
        if let Some(count) = self.n_jobs {
            params.set("n_jobs", &Value::Integer(count)).map_err(sapwood::Error::from)?;
        }
        Ok(params.threads())
    }

    pub fn read(&self, source: &Source) -> Outcome<Table<'static>> {
        Ok(self.threads()?.install(|| source.read())?)
    }
}

pub fn read_text(path: &Path) -> Outcome<String> {
    Ok(fs::read_to_string(path).map_err(|error| table::Error::io(path, error))?)
}

/// Splits `a,b` into names, unless the table has a column of that very name.
pub fn column_names(lists: &[impl AsRef<str>], table: &Table<'_>) -> Vec<String> {
    let names = lists.iter().map(AsRef::as_ref).flat_map(|list| {
        let whole = table.column(list).is_ok();
        list.split(move |letter| letter == ',' && !whole)
    });
    names.map(String::from).collect()
}

/// The file that `--output` names, unless it is absent or stands for standard output.
pub fn output_file(output: &Option<PathBuf>) -> Option<&Path> {
    output.as_deref().filter(|&path| path != Path::new("-"))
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
