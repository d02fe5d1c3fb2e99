//! One sheet of an `.xlsx` workbook as delimited text, in which titles and the like are then found.

use std::fmt::Write as _;
use std::io::{self, BufReader, Read};
use std::path::Path;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use sapwood_core::Cancel;

use super::chunk::{Chunk, FileReader};
use super::delimited;
use super::pieces::{Text, line_breaks};
use super::store::Store;
use crate::raw::Value;
use crate::{DecimalMark, Error, ReadOptions, Result, text};

const MAX_UNPACKED: u64 = 2 << 30;

const DELIMITER: u8 = b',';

/// The most cells in the rectangle around a sheet's values, and the most bytes of their text.
const MAX_SHEET: usize = 1 << 29;

type Workbook = Xlsx<BufReader<Store>>;

struct Cell {
    row: u32,
    column: u32,
    /// Where its text ends in the sheet's.
    end: u32,
    is_number: bool,
}

#[derive(Default)]
struct Sheet {
    cells: Vec<Cell>,
    text: String,
    /// Whether some text, as opposed to a number, is one with a comma in it.
    has_commas: bool,
}

pub(super) struct File {
    text: delimited::File,
    /// The line of the text on which each of the sheet's rows with a value starts, and its number.
    starts: Vec<(usize, usize)>,
}

impl File {
    pub fn open(
        store: Store,
        path: &Path,
        options: &ReadOptions,
        (block_bytes, cancel): (usize, &Cancel),
    ) -> Result<Self> {
        let read = || {
            check_archive(store.clone())?;
            let mut workbook = Xlsx::new(BufReader::new(store)).map_err(damaged)?;
            let name = chosen_sheet(&mut workbook, options.sheet.as_deref())?;
            Sheet::read(&mut workbook, &name, MAX_SHEET)
                .map_err(damaged)?
                .delimited(options.decimal)
        };
        let (lines, starts) = read().map_err(|problem| Error::in_file(path, problem))?;
        let text = Text::open(Box::new(io::Cursor::new(lines)), path, Some("utf-8"), cancel)?;
        Ok(Self { text: delimited::File::open(text, Some(DELIMITER), block_bytes)?, starts })
    }
}

impl FileReader for File {
    fn read(&mut self) -> Result<Chunk> {
        let mut chunk = self.text.read()?;
        let row =
            |line| self.starts.binary_search_by_key(&line, |it| it.0).map(|at| self.starts[at].1);
        chunk.origin.files[0].lines.renumber(|line| row(line).unwrap_or(line));
        Ok(chunk)
    }

    fn is_finished(&self) -> bool {
        self.text.is_finished()
    }
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("it is cut off or damaged, or a zip archive that is not an .xlsx workbook ({error})")
}

/// Reads every part to its end, where its checksum is tested. A sheet's reader stops before that.
fn check_archive(store: Store) -> Result<(), String> {
    let mut archive = zip::ZipArchive::new(BufReader::new(store)).map_err(damaged)?;
    let mut left = MAX_UNPACKED;
    for position in 0..archive.len() {
        let mut part = archive.by_index(position).map_err(damaged)?.take(left);
        left -= io::copy(&mut part, &mut io::sink()).map_err(damaged)?;
        if left == 0 {
            return Err(format!("it unpacks to {} GB or more, the limit", MAX_UNPACKED >> 30));
        }
    }
    Ok(())
}

/// The sheet that was asked for, or else the only visible one that has a value.
fn chosen_sheet(workbook: &mut Workbook, asked: Option<&str>) -> Result<String, String> {
    let sheets = workbook.sheets_metadata().to_vec();
    let listed = |names: &[String]| format!("`{}`", names.join("`, `"));
    if let Some(asked) = asked {
        let names = workbook.sheet_names();
        let found = names.iter().find(|name| name.to_lowercase() == asked.to_lowercase());
        return found
            .cloned()
            .ok_or(format!("there is no sheet `{asked}` among {}", listed(&names)));
    }
    let mut filled = Vec::new();
    for sheet in sheets {
        if (sheet.typ, sheet.visible) == (SheetType::WorkSheet, SheetVisible::Visible)
            && !Sheet::read(workbook, &sheet.name, 0).map_err(damaged)?.cells.is_empty()
        {
            filled.push(sheet.name);
        }
    }
    match &filled[..] {
        [] => Err("the workbook is empty".into()),
        [only] => Ok(only.clone()),
        _ => {
            Err(format!("the sheets {} all have data; choose one with `--sheet`", listed(&filled)))
        }
    }
}

impl Sheet {
    /// Reads the cells that have a value, until their text is longer than `most`.
    fn read(workbook: &mut Workbook, name: &str, most: usize) -> Result<Self, XlsxError> {
        let (mut sheet, mut reader) = (Self::default(), workbook.worksheet_cells_reader(name)?);
        while sheet.text.len() <= most
            && let Some(cell) = reader.next_cell()?
        {
            let (start, (row, column)) = (sheet.text.len(), cell.get_position());
            spell(cell.get_value(), &mut sheet.text).expect("a string takes any text");
            let (spelt, is_number) =
                (&sheet.text[start..], matches!(cell.get_value(), DataRef::Float(_)));
            sheet.has_commas |= spelt.contains(',') && text::is_number(spelt.trim());
            if !spelt.is_empty() {
                sheet.cells.push(Cell { row, column, end: sheet.text.len() as u32, is_number });
            }
        }
        Ok(sheet)
    }

    /// The rows that have a value as text, with [`File::starts`].
    fn delimited(
        &self,
        decimal: Option<DecimalMark>,
    ) -> Result<(String, Vec<(usize, usize)>), String> {
        let columns = || self.cells.iter().map(|cell| cell.column);
        let (left, right) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
        let rows = self.cells.iter().map(|cell| cell.row as usize + 1).max().unwrap_or(0);
        if self.text.len().max(rows.saturating_mul((right - left) as usize + 1)) > MAX_SHEET {
            return Err(format!("the sheet has over {MAX_SHEET} cells or bytes, the limit"));
        }
        if !self.cells.is_sorted_by_key(|cell| (cell.row, cell.column)) {
            return Err("the sheet is damaged: its cells are out of order".into());
        }
        let (mut lines, mut start, mut line) = (String::new(), 0, 1);
        let mut starts = Vec::new();
        for row in self.cells.chunk_by(|a, b| a.row == b.row) {
            // An empty line marks any gap, so that the rows after it start a run of their own.
            if starts.last().is_some_and(|&(_, last)| last < row[0].row as usize) {
                lines.push('\n');
                line += 1;
            }
            starts.push((line, row[0].row as usize + 1));
            let row_start = lines.len();
            let mut column = left;
            for cell in row {
                lines.extend((column..cell.column).map(|_| char::from(DELIMITER)));
                let spelt = &self.text[start..cell.end as usize];
                let has_three_decimals = spelt.split_once('.').is_some_and(|it| it.1.len() == 3);
                lines += &match cell.is_number {
                    true if decimal == Some(DecimalMark::Comma) => quoted(&spelt.replace('.', ",")),
                    // A fourth decimal keeps such a number from reading as thousands.
                    true if self.has_commas && has_three_decimals => format!("{spelt}0"),
                    true => spelt.into(),
                    false => quoted(spelt),
                };
                (start, column) = (cell.end as usize, cell.column);
            }
            lines.extend((column..right).map(|_| char::from(DELIMITER)));
            lines.push('\n');
            line += line_breaks(&lines.as_bytes()[row_start..]);
        }
        Ok((lines, starts))
    }
}

fn quoted(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

fn spell(value: &DataRef<'_>, text: &mut String) -> std::fmt::Result {
    /// Excel's last day, in the year 9999.
    const LAST_DAY: f64 = 2_958_466.0;
    match value {
        DataRef::Empty => Ok(()),
        DataRef::Bool(truth) => write!(text, "{truth}"),
        DataRef::Int(number) => write!(text, "{number}"),
        DataRef::Float(number) => write!(text, "{number}"),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::SharedString(spelt) => text.write_str(spelt),
        DataRef::String(spelt) | DataRef::DateTimeIso(spelt) | DataRef::DurationIso(spelt) => {
            text.write_str(spelt)
        }
        DataRef::DateTime(time) => match time.as_f64() {
            days if !(-LAST_DAY..LAST_DAY).contains(&days) => write!(text, "{days}"),
            // A time of day is a date before the first day.
            days if time.is_duration() || days < 1.0 => {
                let milliseconds = (days * 86_400_000.0).round() as i128;
                write!(text, "{}", Value::Duration(milliseconds * 1_000_000))
            }
            _ => time.as_datetime().iter().try_for_each(|time| {
                let microseconds = i128::from(time.and_utc().timestamp_micros());
                write!(text, "{}", Value::Time(microseconds * 1_000))
            }),
        },
    }
}
