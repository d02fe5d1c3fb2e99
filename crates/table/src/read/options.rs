//! What the caller says of a file.

use crate::{DateOrder, DecimalMark};

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// CSV, TSV and the like.
    Delimited,
    /// Apache Parquet.
    Parquet,
    /// A label and `index:value` pairs on each line.
    LibSvm,
    /// One sheet of an `.xlsx` workbook.
    Workbook,
}

/// How to read a file. What is left at `None` is found from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The kind of file.
    pub format: Option<Format>,
    /// The byte between cells.
    pub delimiter: Option<u8>,
    /// The mark before a number's fraction.
    pub decimal: Option<DecimalMark>,
    /// What comes first in a date such as `03/04/2026`.
    pub date_order: Option<DateOrder>,
    /// The text's encoding, such as `windows-1252`.
    pub encoding: Option<String>,
    /// The name of a workbook's sheet. It is needed if several hold data.
    pub sheet: Option<String>,
}

impl ReadOptions {
    /// Sets the option of this name as the command line and Python spell it. An error says what
    /// the value must be.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        match (name, value) {
            ("format", "csv") => self.format = Some(Format::Delimited),
            ("format", "tsv") => {
                self.format = Some(Format::Delimited);
                self.delimiter.get_or_insert(b'\t');
            }
            ("format", "parquet") => self.format = Some(Format::Parquet),
            ("format", "libsvm") => self.format = Some(Format::LibSvm),
            ("format", "xlsx") => self.format = Some(Format::Workbook),
            ("format", _) => return Err("must be csv, tsv, parquet, libsvm or xlsx"),
            ("delimiter", "tab" | "\\t") => self.delimiter = Some(b'\t'),
            ("delimiter", "space") => self.delimiter = Some(b' '),
            ("delimiter", _) if value.len() == 1 && !"\"\r\n".contains(value) => {
                self.delimiter = value.bytes().next();
            }
            ("delimiter", _) => {
                return Err(
                    "must be `tab` or one ASCII character, and not a quote or a line break",
                );
            }
            ("decimal", "point" | ".") => self.decimal = Some(DecimalMark::Point),
            ("decimal", "comma" | ",") => self.decimal = Some(DecimalMark::Comma),
            ("decimal", _) => return Err("must be point or comma"),
            ("date_order", "dmy") => self.date_order = Some(DateOrder::DayFirst),
            ("date_order", "mdy") => self.date_order = Some(DateOrder::MonthFirst),
            ("date_order", _) => return Err("must be dmy or mdy"),
            ("encoding", _) if encoding_rs::Encoding::for_label(value.as_bytes()).is_some() => {
                self.encoding = Some(value.into());
            }
            ("encoding", _) => {
                return Err("must be a name such as utf-8, utf-16le or windows-1252");
            }
            ("sheet", _) => self.sheet = Some(value.into()),
            _ => return Err("is not an option for reading"),
        }
        Ok(())
    }
}
