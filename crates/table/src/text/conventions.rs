//! Which of two readings a column's ambiguous text has.
//!
//! `1,234` and `03/04/2026` each have two. The caller's option decides, or else the first value of
//! the column that has one reading, or else the file's other columns. Nothing is guessed.

use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::number::number;
use super::time::time;
use super::{DateOrder, DecimalMark, is_placeholder};
use crate::raw::Value;
use crate::{RawColumn, ReadOptions};

/// How far down another column is searched for its convention.
const SAMPLE_ROWS: usize = 1_000;

/// One of two ways to write something.
pub(super) trait Convention: Copy + PartialEq + Send {
    const BOTH: [Self; 2];

    /// Whether the two might differ on this text. It only saves time.
    fn may_matter(text: &str) -> bool;

    fn reads(self, text: &str) -> bool;

    fn slot(choice: &mut Choice) -> &mut Option<Self>;

    /// The convention of the first text that only one of the two can read.
    fn shown<'t>(texts: impl Iterator<Item = &'t str>) -> Option<Self> {
        texts.filter(|text| Self::may_matter(text)).find_map(|text| {
            match Self::BOTH.map(|convention| convention.reads(text)) {
                [true, false] => Some(Self::BOTH[0]),
                [false, true] => Some(Self::BOTH[1]),
                _ => None,
            }
        })
    }
}

impl Convention for DecimalMark {
    const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    fn may_matter(text: &str) -> bool {
        text.contains(['.', ','])
    }

    fn reads(self, text: &str) -> bool {
        number(text, self).is_some()
    }

    fn slot(choice: &mut Choice) -> &mut Option<Self> {
        &mut choice.mark
    }
}

impl Convention for DateOrder {
    const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];

    fn may_matter(text: &str) -> bool {
        text.bytes().take(3).skip(1).any(|byte| byte == b'/' || byte == b'-')
    }

    fn reads(self, text: &str) -> bool {
        time(text, self).is_some()
    }

    fn slot(choice: &mut Choice) -> &mut Option<Self> {
        &mut choice.order
    }
}

/// As much as is known of both conventions.
#[derive(Clone, Copy, Default)]
pub(super) struct Choice {
    mark: Option<DecimalMark>,
    order: Option<DateOrder>,
}

type Columns = Vec<RawColumn<'static>>;

/// The conventions of a table that is read from files, shared by all its blocks.
pub(crate) struct Conventions {
    chosen: Choice,
    /// Semicolons between cells hint that a point may group thousands.
    pub(super) has_semicolons: bool,
    search: Mutex<Search>,
    agreed: OnceLock<Choice>,
}

/// A pass over the files that goes only as far as some column's question needs.
struct Search {
    /// The first chunks, which are kept until they hold the sample.
    first: Vec<Columns>,
    rest: Box<dyn Iterator<Item = Columns> + Send>,
    /// By column: what has been found, and what the chunks after `first` have shown so far.
    settled: Vec<Choice>,
    later: Vec<Choice>,
}

impl Conventions {
    /// `chunks` are the columns of all the rows, at least one chunk of them.
    pub fn new(
        options: &ReadOptions,
        has_semicolons: bool,
        mut chunks: impl Iterator<Item = Columns> + Send + 'static,
    ) -> Self {
        let first = chunks.next().unwrap_or_default();
        let unknown = vec![Choice::default(); first.len()];
        let (first, rest) = (vec![first], Box::new(chunks.fuse()));
        Self {
            chosen: Choice { mark: options.decimal, order: options.date_order },
            has_semicolons,
            search: Mutex::new(Search { first, rest, settled: unknown.clone(), later: unknown }),
            agreed: OnceLock::new(),
        }
    }

    pub(super) fn of_column<C: Convention>(&self, column: usize) -> Option<C> {
        if let Some(chosen) = *C::slot(&mut { self.chosen }) {
            return Some(chosen);
        }
        let mut guard = self.search.lock().unwrap_or_else(PoisonError::into_inner);
        let search = &mut *guard;
        if C::slot(search.settled.get_mut(column)?).is_none() {
            let found = search.shown_first(column).or_else(|| {
                // Reading on a thread of the pool could take up a task that waits for this lock.
                let found = std::thread::scope(|scope| scope.spawn(|| search.shown(column)).join());
                let found = found.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                let agreed = || Choice { mark: search.agreed(), order: search.agreed() };
                found.or_else(|| *C::slot(&mut { *self.agreed.get_or_init(agreed) }))
            });
            *C::slot(&mut search.settled[column]) = found;
        }
        *C::slot(&mut search.settled[column])
    }
}

impl Search {
    fn texts(&self, column: usize) -> impl Iterator<Item = &str> {
        self.first.iter().flat_map(move |columns| texts(&columns[column]))
    }

    fn shown_first<C: Convention>(&self, column: usize) -> Option<C> {
        C::shown(self.texts(column))
    }

    /// Reads on until the column shows its convention, which the present `first` chunks do not.
    fn shown<C: Convention>(&mut self, column: usize) -> Option<C> {
        let searched = self.first.len();
        let mut rows: usize = self.first.iter().map(|columns| columns[column].rows()).sum();
        while rows < SAMPLE_ROWS
            && let Some(columns) = self.rest.next()
        {
            rows += columns[column].rows();
            self.first.push(columns);
        }
        let mut found = C::shown(self.first[searched..].iter().flat_map(|it| texts(&it[column])));
        loop {
            found = found.or(*C::slot(&mut self.later[column]));
            if found.is_some() {
                return found;
            }
            for (column, later) in self.rest.next()?.iter().zip(&mut self.later) {
                later.mark = later.mark.or_else(|| Convention::shown(texts(column)));
                later.order = later.order.or_else(|| Convention::shown(texts(column)));
            }
        }
    }

    /// The convention that the file's readable columns show, unless they differ.
    fn agreed<C: Convention>(&self) -> Option<C> {
        let mut found = (0..self.settled.len()).filter_map(|column| {
            let sample = || self.texts(column).take(SAMPLE_ROWS).filter(|it| !is_placeholder(it));
            C::shown(sample()).filter(|shown| sample().all(|text| shown.reads(text)))
        });
        found.next().filter(|&first| found.all(|other| other == first))
    }
}

/// The trimmed text of each row, which is empty where the value is of another type.
pub(super) fn texts<'c>(column: &'c RawColumn<'_>) -> impl Iterator<Item = &'c str> {
    let is_typed = matches!(column, RawColumn::Arrow(chunks)
        if chunks.iter().all(|chunk| chunk.data_type().is_primitive()));
    let values = if is_typed { None } else { column.values().ok() };
    values.into_iter().flatten().map(|value| Value::text(value).unwrap_or_default())
}

impl fmt::Debug for Conventions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Conventions").finish_non_exhaustive()
    }
}
