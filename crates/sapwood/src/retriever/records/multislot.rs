//! Paddle's MultiSlot text: a record a line, and for each slot a count and then its values.

use std::fmt::{Display, Write};
use std::io::{BufRead, Read};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use sapwood_table::Table;
use sapwood_table::arrow_array::builder::{
    ArrayBuilder, Float32Builder, ListBuilder, StringBuilder, UInt64Builder,
};
use sapwood_table::arrow_array::cast::AsArray;
use sapwood_table::arrow_array::types::{Float32Type, Float64Type, UInt64Type};
use sapwood_table::arrow_array::{Array, ArrayRef, ListArray, RecordBatch};
use sapwood_table::arrow_schema::{ArrowError, DataType, Field};

use super::{BLOCK_BYTES, Blame};
use crate::{Error, Result};

/// The longest line of MultiSlot text.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The slots of MultiSlot text, in their order. The text does not name them itself.
///
/// They are written `history,item,label,price:float`. A slot holds unsigned whole numbers unless
/// it is marked `:float`, or `:text` as a leading instance id is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slots(Vec<(String, SlotKind)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SlotKind {
    Whole,
    Float,
    Text,
}

impl FromStr for Slots {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut slots: Vec<(String, _)> = Vec::new();
        for slot in text.split(',').map(str::trim) {
            let (name, kind) = match slot.split_once(':').unwrap_or((slot, "uint64")) {
                (name, "uint64") => (name, SlotKind::Whole),
                (name, "float") => (name, SlotKind::Float),
                (name, "text") => (name, SlotKind::Text),
                _ => {
                    return Err(Error::parameter(
                        "slots",
                        format!("has `{slot}`, but a type is uint64, float or text"),
                    ));
                }
            };
            if name.is_empty() || slots.iter().any(|(other, _)| other == name) {
                return Err(Error::parameter("slots", "must give each slot a name of its own"));
            }
            slots.push((name.into(), kind));
        }
        Ok(Self(slots))
    }
}

enum Builder {
    Whole(ListBuilder<UInt64Builder>),
    Float(ListBuilder<Float32Builder>),
    Text(ListBuilder<StringBuilder>),
}

impl Builder {
    /// Adds one slot of one record. An error is a phrase that follows the slot's name.
    fn take<'t>(&mut self, words: &mut impl Iterator<Item = &'t str>) -> Result<(), String> {
        let count = words.next().ok_or("is missing")?;
        let count: usize =
            count.parse().ok().filter(|&count| count > 0).ok_or_else(|| {
                format!("has the count {count:.40?}, but needs one of at least 1")
            })?;
        for taken in 0..count {
            let word =
                words.next().ok_or_else(|| format!("ends after {taken} of its {count} values"))?;
            let refusal =
                |kind: &str| format!("has {:?}, which is not {kind}", format!("{word:.40}"));
            match self {
                Self::Whole(list) => list
                    .values()
                    .append_value(word.parse().map_err(|_| refusal("an unsigned whole number"))?),
                Self::Float(list) => {
                    list.values().append_value(word.parse().map_err(|_| refusal("a number"))?)
                }
                Self::Text(list) => list.values().append_value(word),
            }
        }
        match self {
            Self::Whole(list) => list.append(true),
            Self::Float(list) => list.append(true),
            Self::Text(list) => list.append(true),
        }
        Ok(())
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Whole(list) => ArrayBuilder::finish(list),
            Self::Float(list) => ArrayBuilder::finish(list),
            Self::Text(list) => ArrayBuilder::finish(list),
        }
    }
}

impl Slots {
    /// Records as a column of lists for each slot. An error gives the position of the line.
    fn parse(&self, lines: &[String]) -> Result<RecordBatch, (usize, String)> {
        let builder = |(_, kind): &(String, SlotKind)| match kind {
            SlotKind::Whole => Builder::Whole(ListBuilder::default()),
            SlotKind::Float => Builder::Float(ListBuilder::default()),
            SlotKind::Text => Builder::Text(ListBuilder::default()),
        };
        let mut builders: Vec<_> = self.0.iter().map(builder).collect();
        for (at, line) in lines.iter().enumerate() {
            let mut words = line.split_whitespace();
            for (builder, (name, _)) in builders.iter_mut().zip(&self.0) {
                builder
                    .take(&mut words)
                    .map_err(|problem| (at, format!("slot `{name}` {problem}")))?;
            }
            if words.next().is_some() {
                return Err((at, format!("the record goes on after its {} slots", self.0.len())));
            }
        }
        let columns =
            self.0.iter().zip(&mut builders).map(|((name, _), it)| (name, it.finish(), true));
        RecordBatch::try_from_iter_with_nullable(columns).map_err(|error| (0, error.to_string()))
    }
}

/// Hands on the text a block at a time.
pub(super) fn read_lines(
    mut text: impl BufRead,
    path: &Path,
    slots: &Slots,
    expand: &mut dyn FnMut(&Table<'_>, Blame<'_>) -> Result<()>,
) -> Result<()> {
    let at_line = |line: usize, problem: &str| {
        Error::Data(format!("{}, line {line}: {problem}", path.display()))
    };
    let (mut numbers, mut lines, mut bytes) = (Vec::new(), Vec::new(), 0);
    for number in 1.. {
        let mut line = Vec::new();
        let read = Read::take(&mut text, MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(Error::io(path))?;
        if read as u64 == MAX_LINE_BYTES {
            return Err(at_line(number, "the record is longer than 64 MB, which is the limit"));
        }
        let line = String::from_utf8(line)
            .map_err(|_| at_line(number, "this is not MultiSlot text in UTF-8"))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            numbers.push(number);
            lines.push(line.to_owned());
            bytes += read;
        }
        if bytes >= BLOCK_BYTES || (read == 0 && bytes > 0) {
            let batch =
                slots.parse(&lines).map_err(|(at, problem)| at_line(numbers[at], &problem))?;
            let blame = |at: usize, slot: &str, problem| {
                at_line(numbers[at], &format!("slot `{slot}` {problem}"))
            };
            expand(&Table::from_batches(&batch.schema(), &[batch])?, &blame)?;
            (numbers, lines, bytes) = (Vec::new(), Vec::new(), 0);
        }
        if read == 0 {
            break;
        }
    }
    Ok(())
}

/// A column as lists of one of the types that the text can hold.
fn as_slot(column: &ArrayRef) -> Result<ListArray, ArrowError> {
    let inner = match column.data_type() {
        DataType::List(field) | DataType::LargeList(field) | DataType::FixedSizeList(field, _) => {
            field.data_type()
        }
        single => single,
    };
    let inner = match inner {
        DataType::Float16 | DataType::Float32 => DataType::Float32,
        DataType::Float64 => DataType::Float64,
        whole if whole.is_integer() || *whole == DataType::Boolean => DataType::UInt64,
        _ => DataType::Utf8,
    };
    let options = arrow_cast::CastOptions { safe: false, ..Default::default() };
    let lists = DataType::List(Arc::new(Field::new_list_field(inner, true)));
    Ok(arrow_cast::cast_with_options(column, &lists, &options)?.as_list().clone())
}

/// Rows as text. As in Paddle's batches, a slot without a value holds a single 0.
pub(super) fn format(rows: &RecordBatch) -> Result<String> {
    fn write<T: Display>(text: &mut String, values: impl Iterator<Item = T>) {
        values.for_each(|value| _ = write!(text, " {value}"));
    }
    let unfit = |at: usize, problem: &dyn Display| {
        let name = rows.schema_ref().field(at).name();
        Error::Data(format!(
            "column `{name}` cannot be written as MultiSlot text ({problem}); write Parquet"
        ))
    };
    let slots = rows
        .columns()
        .iter()
        .enumerate()
        .map(|(at, it)| as_slot(it).map_err(|error| unfit(at, &error)));
    let (slots, mut text): (Vec<_>, _) = (slots.collect::<Result<_>>()?, String::new());
    for row in 0..rows.num_rows() {
        for (at, slot) in slots.iter().enumerate() {
            let (values, offsets) = (slot.values(), slot.value_offsets());
            let own = (offsets[row] as usize..offsets[row + 1] as usize)
                .filter(|&it| slot.is_valid(row) && values.is_valid(it));
            let count = own.clone().count();
            _ = write!(text, "{}{}", if at == 0 { "" } else { " " }, count.max(1));
            if count == 0 {
                text.push_str(" 0");
            } else if let Some(values) = values.as_primitive_opt::<UInt64Type>() {
                write(&mut text, own.map(|it| values.value(it)));
            } else if let Some(values) = values.as_primitive_opt::<Float32Type>() {
                write(&mut text, own.map(|it| values.value(it)));
            } else if let Some(values) = values.as_primitive_opt::<Float64Type>() {
                write(&mut text, own.map(|it| values.value(it)));
            } else {
                let words = own.map(|it| values.as_string::<i32>().value(it));
                if let Some(word) =
                    words.clone().find(|it| it.is_empty() || it.contains(char::is_whitespace))
                {
                    return Err(unfit(at, &format!("{word:?} is not one word")));
                }
                write(&mut text, words);
            }
        }
        text.push('\n');
    }
    Ok(text)
}
