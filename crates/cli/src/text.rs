//! Words, numbers and small tables for people to read.

use std::io::{self, Write};

use indicatif::HumanCount;

/// How many classes, levels or columns an overview names.
pub const LISTED: usize = 8;

pub fn warn(warning: &str) {
    let _ = writeln!(io::stderr(), "warning: {}", printable(warning));
}

pub fn note(remark: &str) {
    let _ = writeln!(io::stderr(), "note: {}", printable(remark));
}

pub fn note_empty_rows(count: usize) {
    if count > 0 {
        note(&format!("skipped {} without any value", counted(count, "row")));
    }
}

/// Lines of a label and its text.
pub fn facts(facts: &[(&str, String)], output: &mut dyn Write) -> io::Result<()> {
    facts.iter().try_for_each(|(label, text)| writeln!(output, "{label:9}{}", printable(text)))
}

/// A heading and indented, aligned rows; nothing if there are no rows.
pub fn section<const N: usize>(
    heading: &str,
    rows: impl Iterator<Item = [String; N]>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let width =
        |at: usize| rows.iter().map(|row| row[at].chars().count().min(60)).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    if !rows.is_empty() {
        writeln!(output, "{heading}")?;
    }
    rows.iter().try_for_each(|row| {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        writeln!(output, "{}", line.trim_end())
    })
}

/// Users' text, with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn listed(items: &[impl ToString]) -> String {
    let names: Vec<_> =
        items.iter().take(LISTED).map(|item| format!("{:.40}", item.to_string())).collect();
    names.join(", ") + if items.len() > LISTED { ", ..." } else { "" }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// Five significant digits.
pub fn rounded(value: f64) -> String {
    match value.abs() {
        size if size.is_nan() => "undefined".into(),
        0.0 => "0".into(),
        size @ 1e-4..1e9 => format!("{value:.*}", (4.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.4e}"),
    }
}
