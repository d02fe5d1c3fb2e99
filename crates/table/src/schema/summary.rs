//! What is known of a training column from some of its rows, and the kind that follows from all.

use serde::{Deserialize, Serialize};

use super::distinct::levels;
use super::storage::Storage;
use super::tally::Tally;
use crate::raw::Value;
use crate::{Error, Kind, Levels, Result, TimeUnit, text};

/// In a column with more distinct values than this, only the common ones are levels.
pub(super) const MAX_LEVELS: usize = 1_000_000;

/// Fewer distinct words than this among numbers are strays; more may be codes such as `V57`.
const FEWEST_CODES: usize = 5;

/// What a look at a block must find out, beyond what the block itself calls for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    /// Try every reading, even of literal strings.
    pub parse: bool,
    /// Count the values, even if they read as numbers or times.
    pub count: bool,
    /// Count only these, since there are too many values.
    pub candidates: Option<Tally>,
    pub max_levels: usize,
}

impl Default for Request {
    fn default() -> Self {
        Self { parse: false, count: false, candidates: None, max_levels: MAX_LEVELS }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Verdict {
    /// The kind, and for numbers their type.
    Settled(Kind, Option<Storage>),
    /// Some block was not looked at in the way that the others turned out to need.
    Again(Request),
}

/// How one way of reading went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Attempt<T> {
    Read(T),
    /// The message about the first row that failed.
    Failed(String),
    Skipped,
}

impl<T> Attempt<T> {
    pub fn merge(self, later: Self, merge: impl FnOnce(T, T) -> T) -> Self {
        match (self, later) {
            (Self::Read(own), Self::Read(later)) => Self::Read(merge(own, later)),
            (Self::Read(_), other) | (other, _) => other,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Numbers {
    pub storage: Storage,
    /// Whether a whole number is a code such as `007`.
    pub padded: bool,
}

impl Numbers {
    pub fn are_codes(self) -> bool {
        self.padded && self.storage == Storage::I64
    }

    fn merge(self, later: Self) -> Self {
        Self { storage: self.storage.merge(later.storage), padded: self.padded || later.padded }
    }
}

/// What decides the unit of times.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ticks {
    pub any: bool,
    pub need_nanoseconds: bool,
    pub fit_nanoseconds: bool,
}

impl Ticks {
    /// Microseconds, which reach any year, or nanoseconds if the times need and fit them. The unit
    /// follows the values alone, so a file and a frame give the same model.
    fn unit(self) -> TimeUnit {
        match self.need_nanoseconds && self.fit_nanoseconds {
            true => TimeUnit::Nanosecond,
            false => TimeUnit::Microsecond,
        }
    }

    fn merge(self, later: Self) -> Self {
        Self {
            any: self.any || later.any,
            need_nanoseconds: self.need_nanoseconds || later.need_nanoseconds,
            fit_nanoseconds: self.fit_nanoseconds && later.fit_nanoseconds,
        }
    }
}

/// How many values, and rows, could be numbers (or times), and how many could not.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Mixture {
    fitting: usize,
    fitting_rows: usize,
    others: usize,
    other_rows: usize,
}

/// The tests of the mixtures that are looked for.
pub(super) const FITS: [fn(Value<'_>) -> bool; 2] = [is_number, is_time];

impl Mixture {
    pub fn new<'v>(
        counts: impl Iterator<Item = (Value<'v>, usize)>,
        fits: fn(Value<'_>) -> bool,
    ) -> Self {
        let mut all = Self::default();
        for (value, rows) in counts {
            if fits(value) {
                (all.fitting, all.fitting_rows) = (all.fitting + 1, all.fitting_rows + rows);
            } else if !value.text().is_some_and(text::is_placeholder) {
                (all.others, all.other_rows) = (all.others + 1, all.other_rows + rows);
            }
        }
        all
    }

    /// Of literal strings, those with a fraction fit, and whole numbers count for neither side.
    pub fn of_strings<'v>(counts: impl Iterator<Item = (Value<'v>, usize)>) -> Self {
        let mut all = Self::default();
        for (value, rows) in counts {
            match value.text().and_then(text::plain_number) {
                Some(Value::Float(_)) => {
                    (all.fitting, all.fitting_rows) = (all.fitting + 1, all.fitting_rows + rows)
                }
                Some(Value::Integer(_)) => {}
                _ => (all.others, all.other_rows) = (all.others + 1, all.other_rows + rows),
            }
        }
        all
    }

    /// Whether the values that do not fit are strays, rather than the levels of a category.
    pub fn has_strays(self) -> bool {
        if self.others < FEWEST_CODES {
            self.fitting_rows > self.other_rows || self.fitting > 4 * FEWEST_CODES
        } else {
            self.fitting > 100 * self.others
        }
    }
}

pub(crate) fn is_number(value: Value<'_>) -> bool {
    let typed = matches!(value, Value::Integer(_) | Value::Float(_) | Value::Single(_));
    typed || value.text().is_some_and(|text| text::is_number(text) && !text::has_leading_zero(text))
}

fn is_time(value: Value<'_>) -> bool {
    matches!(value, Value::Time(_)) || value.text().is_some_and(text::is_time)
}

/// A column of single values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Singles {
    /// Whether it holds nothing but a frame's strings.
    pub literal: bool,
    pub numbers: Attempt<Numbers>,
    pub times: Attempt<Ticks>,
    pub durations: Attempt<Ticks>,
    /// The message about the first literal string that is not a number.
    pub first_word: Option<String>,
    /// For each of [`FITS`], how many of the counted rows pass it and how many do not.
    pub fitting_rows: [(usize, usize); 2],
}

impl Singles {
    pub fn count_rows(&mut self, mixtures: [Mixture; 2]) {
        self.fitting_rows = mixtures.map(|it| (it.fitting_rows, it.other_rows));
    }

    fn merge(self, later: Self) -> Self {
        let (own, other) = (self.fitting_rows, later.fitting_rows);
        Self {
            literal: self.literal && later.literal,
            first_word: self.first_word.or(later.first_word),
            numbers: self.numbers.merge(later.numbers, Numbers::merge),
            times: self.times.merge(later.times, Ticks::merge),
            durations: self.durations.merge(later.durations, Ticks::merge),
            fitting_rows: [0, 1].map(|at| (own[at].0 + other[at].0, own[at].1 + other[at].1)),
        }
    }

    /// The kind, if every value reads as one, with `Skipped` if that is not known yet.
    fn parsed(&self) -> Attempt<Verdict> {
        let settled = |kind, storage| Attempt::Read(Verdict::Settled(kind, storage));
        match (&self.numbers, &self.times, &self.durations) {
            (Attempt::Read(it), ..) if !it.are_codes() => settled(Kind::Number, Some(it.storage)),
            (Attempt::Skipped, ..) | (_, Attempt::Skipped, _) => Attempt::Skipped,
            (_, Attempt::Read(ticks), _) => settled(Kind::Time(ticks.unit()), None),
            (.., Attempt::Read(ticks)) => settled(Kind::Duration(ticks.unit()), None),
            (.., Attempt::Skipped) => Attempt::Skipped,
            (.., Attempt::Failed(_)) => Attempt::Failed(String::new()),
        }
    }

    /// Refuses numbers or times that have a few words among them. A `tally` is of every value.
    fn check_strays(&self, tally: Option<&Tally>) -> Result<()> {
        fn failure<T>(attempt: &Attempt<T>) -> Option<&String> {
            if let Attempt::Failed(message) = attempt { Some(message) } else { None }
        }
        let failures = [failure(&self.numbers), failure(&self.times)];
        for ((message, fits), (fitting, others)) in failures.iter().zip(FITS).zip(self.fitting_rows)
        {
            let has_strays = || match tally {
                Some(tally) => fitting > 0 && Mixture::new(tally.counts(), fits).has_strays(),
                None => fitting > 100 * others,
            };
            if let Some(message) = message.filter(|_| has_strays()) {
                return Err(stray(message));
            }
        }
        Ok(())
    }

    /// Refuses strings that are measurements but for a few words, which is what a data frame
    /// makes of a column of numbers with a stray.
    fn check_literal_strays(&self, tally: Option<&Tally>) -> Result<()> {
        let (fractions, words) = self.fitting_rows[0];
        let has_strays = || match tally {
            Some(tally) => {
                let found = Mixture::of_strings(tally.counts());
                found.others < FEWEST_CODES && found.fitting > 4 * FEWEST_CODES
            }
            None => fractions > 100 * words,
        };
        let message = self.first_word.as_ref().filter(|_| fractions > words && has_strays());
        message.map_or(Ok(()), |message| Err(stray(message)))
    }
}

fn stray(message: &str) -> Error {
    Error::Data(format!("{message}; if the column holds categories, declare it categorical"))
}

/// A column of lists.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Items {
    pub categorical: bool,
    /// Whether the first item is text, if there is one.
    pub is_text: Option<bool>,
    pub has_floats: bool,
    pub fixed_width: Option<usize>,
    pub first_length: usize,
    pub storage: Option<Storage>,
}

impl Items {
    /// Lists of floats, and fixed-size lists of any numbers, are vectors. Others are tags.
    pub fn vector_width(self) -> Option<usize> {
        let width = self.fixed_width.or(self.has_floats.then_some(self.first_length));
        width.filter(|_| !self.categorical && self.is_text != Some(true))
    }

    fn merge(self, later: Self) -> Self {
        Self {
            categorical: self.categorical || later.categorical,
            is_text: self.is_text.or(later.is_text),
            has_floats: self.has_floats || later.has_floats,
            storage: self.storage.into_iter().chain(later.storage).reduce(Storage::merge),
            ..self
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Content {
    /// No value. An array of numbers says what it would hold.
    Nothing(Option<Storage>),
    Singles(Singles),
    Lists(Items),
    /// Lists in some blocks, and single values in others.
    Both,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub declared: bool,
    /// Whether the column's own type says that it holds categories.
    pub categorical: bool,
    pub content: Content,
    /// The values or items, unless a block did not count them.
    pub tally: Option<Tally>,
}

impl Summary {
    pub fn merge(self, later: Self, request: &Request) -> Self {
        let content = match (self.content, later.content) {
            (Content::Nothing(own), Content::Nothing(later)) => {
                Content::Nothing(own.zip(later).map(|(own, later)| own.merge(later)))
            }
            (Content::Nothing(_), content) | (content, Content::Nothing(_)) => content,
            (Content::Singles(own), Content::Singles(later)) => Content::Singles(own.merge(later)),
            (Content::Lists(own), Content::Lists(later)) => Content::Lists(own.merge(later)),
            _ => Content::Both,
        };
        let tally = self.tally.zip(later.tally).map(|(mut tally, later)| {
            tally.merge(later);
            if request.candidates.is_none() {
                tally.thin(request.max_levels);
            }
            tally
        });
        Self { categorical: self.categorical || later.categorical, content, tally, ..self }
    }

    /// What follows from the summary of all the rows, which were looked at with this `request`.
    pub fn verdict(self, request: &Request) -> Result<Verdict> {
        let is_plain = !self.declared && !self.categorical;
        let parse = is_plain && matches!(&self.content, Content::Singles(it) if !it.literal);
        let again =
            |candidates| Ok(Verdict::Again(Request { parse, count: true, candidates, ..*request }));
        let settled = |kind, storage| Ok(Verdict::Settled(kind, storage));
        match &self.content {
            &Content::Nothing(Some(it)) if !self.declared => {
                return settled(Kind::Number, Some(it));
            }
            Content::Nothing(_) => return settled(Kind::Empty, None),
            Content::Both => {
                let problem = "a column has lists in some rows and single values in others";
                return Err(Error::Data(problem.into()));
            }
            _ if self.declared => {}
            Content::Lists(items) => {
                if let Some(width) = items.vector_width() {
                    return settled(Kind::Vector { width }, items.storage);
                }
            }
            Content::Singles(singles) if parse => match singles.parsed() {
                Attempt::Read(verdict) => return Ok(verdict),
                Attempt::Skipped => return again(None),
                Attempt::Failed(_) => {}
            },
            Content::Singles(Singles { times: Attempt::Read(ticks), .. }) if ticks.any => {
                return settled(Kind::Time(ticks.unit()), None);
            }
            Content::Singles(_) => {}
        }

        let Some(mut tally) = self.tally else { return again(None) };
        let is_crowded =
            request.candidates.is_some() || tally.discount > 0 || tally.len() > request.max_levels;
        if let Content::Singles(singles) = &self.content
            && is_plain
        {
            let check = if parse { Singles::check_strays } else { Singles::check_literal_strays };
            check(singles, Some(&tally).filter(|_| !is_crowded))?;
        }
        if is_crowded {
            // Twice the largest discount, so that ids that occur once need no second count.
            let (rare, discount) = (2 * tally.rows / request.max_levels, tally.discount);
            tally.retain(|count| count + discount > rare);
            if discount > 0 && tally.len() > 0 {
                return again(Some(tally));
            }
        }
        let levels: Levels = levels(tally.values());
        match self.content {
            Content::Lists(_) => settled(Kind::Tags(levels), None),
            _ if levels.is_empty() => settled(Kind::Empty, None),
            _ => settled(Kind::Category(levels), None),
        }
    }
}
