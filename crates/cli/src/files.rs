//! The flags that say how to read a table, and the checks of an output path.

use std::fs;
use std::path::Path;

use clap::{Args, ValueEnum};
use sapwood::table::{self, DateOrder, DecimalMark, Format, Source};
use sapwood::{ReadOptions, Table, Threads};

use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(next_help_heading = "Reading tables (found from the file unless given)")]
pub struct Reading {
    /// The kind of file
    #[arg(long)]
    format: Option<FormatName>,
    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The mark before a number's fraction
    #[arg(long, value_name = "MARK")]
    decimal: Option<MarkName>,
    /// Whether 03/04/2026 has its day or its month first
    #[arg(long, value_name = "ORDER")]
    date_order: Option<OrderName>,
    /// The encoding of text, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of a workbook in which several have data
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Csv,
    Tsv,
    Parquet,
    Libsvm,
    Xlsx,
}

#[derive(Clone, Copy, ValueEnum)]
enum MarkName {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
enum OrderName {
    Dmy,
    Mdy,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("it must be `tab` or one ASCII character, and not a quote or a line break"),
    }
}

impl Reading {
    pub fn read(&self, path: &Path, threads: Threads) -> Outcome<Table<'static>> {
        let source = self.open(path)?;
        Ok(threads.install(|| source.read())?)
    }

    pub fn open(&self, path: &Path) -> Outcome<Source> {
        let options = ReadOptions {
            format: self.format.map(|format| match format {
                FormatName::Csv | FormatName::Tsv => Format::Delimited,
                FormatName::Parquet => Format::Parquet,
                FormatName::Libsvm => Format::LibSvm,
                FormatName::Xlsx => Format::Workbook,
            }),
            delimiter: self
                .delimiter
                .or(matches!(self.format, Some(FormatName::Tsv)).then_some(b'\t')),
            decimal: self.decimal.map(|mark| match mark {
                MarkName::Point => DecimalMark::Point,
                MarkName::Comma => DecimalMark::Comma,
            }),
            date_order: self.date_order.map(|order| match order {
                OrderName::Dmy => DateOrder::DayFirst,
                OrderName::Mdy => DateOrder::MonthFirst,
            }),
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
        };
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
    if target.is_some() && inputs.into_iter().any(|input| fs::canonicalize(input).ok() == target) {
        let output = output.display();
        return Err(Failure::Usage(format!(
            "{output} is an input of this command; choose another output"
        )));
    }
    Ok(())
}
