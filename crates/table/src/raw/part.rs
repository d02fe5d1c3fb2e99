//! A column as consecutive parts, each with random access to its values.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use sapwood_core::{MISSING_INTEGER, Values};

use super::{RawColumn, Value, arrow};
use crate::error::Fault;

pub(super) type Getter<'a> = Box<dyn Fn(usize) -> Value<'a> + Send + Sync + 'a>;

pub(crate) struct Part<'a> {
    entries: usize,
    entry: Getter<'a>,
    /// Each row's entry, negative if it is missing. Without codes, the entries are the rows.
    codes: Option<Values<'a, i32>>,
}

impl<'a> Part<'a> {
    pub(super) fn new(rows: usize, get: impl Fn(usize) -> Value<'a> + Send + Sync + 'a) -> Self {
        Self { entries: rows, entry: Box::new(get), codes: None }
    }

    /// The rows that `codes` pick from `dictionary`.
    pub(super) fn coded(codes: Values<'a, i32>, mut dictionary: Vec<Self>) -> Result<Self, Fault> {
        let entries: usize = dictionary.iter().map(Self::rows).sum();
        let highest = codes.fold(-1, |highest, &code| highest.max(code));
        if usize::try_from(highest).is_ok_and(|highest| highest >= entries) {
            return Err(format!("has the code {highest}, but only {entries} categories").into());
        }
        let entry: Getter<'a> = match dictionary.as_slice() {
            [Self { codes: None, .. }] => dictionary.remove(0).entry,
            [_] => {
                let part = dictionary.remove(0);
                Box::new(move |entry| part.get(entry))
            }
            _ => {
                let values: Vec<_> = dictionary.iter().flat_map(Self::values).collect();
                Box::new(move |entry| values[entry])
            }
        };
        Ok(Self { entries, entry, codes: Some(codes) })
    }

    fn rows(&self) -> usize {
        self.codes.as_ref().map_or(self.entries, |codes| codes.len())
    }

    fn get(&self, row: usize) -> Value<'a> {
        match &self.codes {
            Some(codes) => usize::try_from(codes[row]).map_or(Value::Missing, &self.entry),
            None => (self.entry)(row),
        }
    }

    fn values(&self) -> impl Iterator<Item = Value<'a>> {
        (0..self.rows()).map(|row| self.get(row))
    }

    /// Appends each row's converted value. A dictionary's entry is converted at most once.
    fn append<T: Copy>(
        &self,
        output: &mut Vec<T>,
        convert: &mut impl FnMut(Value<'a>) -> Result<T, String>,
    ) -> Result<(), String> {
        // A memo of a large dictionary would cost a few rows more than their own look-ups.
        let Some(codes) = self.codes.as_ref().filter(|codes| self.entries / 16 < codes.len())
        else {
            return append(output, self.values(), convert);
        };
        let mut memo = vec![None; self.entries + 1];
        for &code in codes {
            let entry = (code as usize).min(self.entries);
            output.push(match memo[entry] {
                Some(known) => known,
                None if code < 0 => *memo[entry].insert(convert(Value::Missing)?),
                None => *memo[entry].insert(convert((self.entry)(entry))?),
            });
        }
        Ok(())
    }
}

impl RawColumn<'_> {
    fn parts(&self) -> Result<Vec<Part<'_>>, Fault> {
        fn ticks<'a>(
            values: &'a Values<'_, i64>,
            value: impl Fn(i64) -> Value<'a> + Send + Sync + 'a,
        ) -> Part<'a> {
            let values = values.view();
            Part::new(values.len(), move |row| match values[row] {
                MISSING_INTEGER => Value::Missing,
                ticks => value(ticks),
            })
        }
        let span = |ticks: i64, unit: super::TimeUnit| ticks as i128 * unit.nanoseconds() as i128;
        Ok(vec![match self {
            Self::F32(values) => Part::new(values.len(), |row| Value::single(values[row])),
            Self::F64(values) => Part::new(values.len(), |row| Value::float(values[row])),
            Self::I64(values) => ticks(values, Value::Integer),
            Self::I8(values) => Part::new(values.len(), |row| Value::Integer(values[row].into())),
            Self::Bool(values) => Part::new(values.len(), |row| Value::Bool(values[row])),
            Self::Times(values, unit) => ticks(values, move |t| Value::Time(span(t, *unit))),
            Self::Durations(values, unit) => {
                ticks(values, move |t| Value::Duration(span(t, *unit)))
            }
            Self::Scalars(values) => Part::new(values.len(), |row| Value::from(&values[row])),
            Self::Coded { codes, categories, .. } => {
                Part::coded(codes.view().into(), categories.parts()?)?
            }
            Self::Arrow(chunks) => return chunks.iter().map(|chunk| arrow::part(chunk)).collect(),
            Self::Cells(cells) => {
                let parts = cells
                    .blocks()
                    .iter()
                    .map(|block| Part::new(block.rows(), move |row| Value::Cell(block.cell(row))));
                return Ok(parts.collect());
            }
        }])
    }

    /// Every value, in the order of the rows.
    pub(crate) fn values(&self) -> Result<impl Iterator<Item = Value<'_>> + Send, Fault> {
        Ok(self
            .parts()?
            .into_iter()
            .flat_map(|part| (0..part.rows()).map(move |row| part.get(row))))
    }

    /// Converts every value, or names the first row that `convert` refuses.
    pub(crate) fn map<'c, T: Copy>(
        &'c self,
        mut convert: impl FnMut(Value<'c>) -> Result<T, String>,
    ) -> Result<Vec<T>, Fault> {
        let mut output = Vec::with_capacity(self.rows());
        let (to, convert) = (&mut output, &mut convert);
        let text = |text: Option<&'c str>| text.map_or(Value::Missing, Value::Text);
        let all = |chunks: &[ArrayRef], kind| chunks.iter().all(|chunk| *chunk.data_type() == kind);
        // Text is the bulk of most tables, so its loops do without a call for each value.
        let outcome = match self {
            Self::Cells(cells) => (cells.blocks().iter())
                .try_for_each(|block| append(to, block.cells().map(Value::Cell), convert)),
            Self::Arrow(chunks) if all(chunks, DataType::Utf8) => {
                (chunks.iter()).try_for_each(|chunk| {
                    append(to, chunk.as_string::<i32>().iter().map(text), convert)
                })
            }
            Self::Arrow(chunks) if all(chunks, DataType::LargeUtf8) => (chunks.iter())
                .try_for_each(|chunk| {
                    append(to, chunk.as_string::<i64>().iter().map(text), convert)
                }),
            Self::Arrow(chunks) if all(chunks, DataType::Utf8View) => (chunks.iter())
                .try_for_each(|chunk| append(to, chunk.as_string_view().iter().map(text), convert)),
            _ => self.parts()?.iter().try_for_each(|part| part.append(to, convert)),
        };
        match outcome {
            Ok(()) => Ok(output),
            Err(problem) => Err(Fault::at(output.len(), problem)),
        }
    }

    /// [`Self::map`] for text that recurs, such as levels and dates: a short text is converted once.
    pub(crate) fn map_recurring<'c, T: Copy>(
        &'c self,
        mut convert: impl FnMut(Value<'c>) -> Result<T, String>,
    ) -> Result<Vec<T>, Fault> {
        /// A larger memo would fall out of cache, and shows that little recurs.
        const MEMO_ENTRIES: usize = 1 << 15;
        let worthwhile = self.rows() >= 256 && !self.is_categorical();
        let mut memo = foldhash::HashMap::default();
        self.map(
            #[inline(always)]
            |value| match value {
                Value::Text(text) | Value::Cell(text)
                    if worthwhile && text.len() <= 16 && memo.len() < MEMO_ENTRIES =>
                {
                    let key = (packed(text.as_bytes()), text.len());
                    match memo.get(&key) {
                        Some(&known) => Ok(known),
                        None => convert(value).inspect(|&new| _ = memo.insert(key, new)),
                    }
                }
                _ => convert(value),
            },
        )
    }
}

#[inline]
fn append<'a, T>(
    output: &mut Vec<T>,
    values: impl Iterator<Item = Value<'a>>,
    convert: &mut impl FnMut(Value<'a>) -> Result<T, String>,
) -> Result<(), String> {
    for value in values {
        output.push(convert(value)?);
    }
    Ok(())
}

/// Both ends of a text. Between them they hold all of it, if it has at most 16 bytes.
#[inline]
fn packed(text: &[u8]) -> (u64, u64) {
    if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
        (u64::from_ne_bytes(head), u64::from_ne_bytes(tail))
    } else if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
        (u32::from_ne_bytes(head).into(), u32::from_ne_bytes(tail).into())
    } else {
        (text.iter().fold(0, |packed, &byte| packed << 8 | u64::from(byte)), 0)
    }
}
