//! When an op runs: modes and data sets.

use std::fmt;
use std::str::FromStr;

use sapwood_table::Levels;

use crate::error::{refuse, require};
use crate::{Error, Result};

/// What rows are used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// To learn from.
    Train,
    /// To measure a fit while it runs.
    Eval,
    /// To measure a fitted model.
    Test,
    /// To predict, without their targets.
    Infer,
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 4] = [Self::Train, Self::Eval, Self::Test, Self::Infer];

    /// Its name in a pipeline's definition.
    pub fn name(self) -> &'static str {
        ["train", "eval", "test", "infer"][self as usize]
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|mode| mode.name() == name);
        found.map_or_else(|| refuse(format!("mode `{name}` is not train, eval, test or infer")), Ok)
    }
}

/// What a pipeline is run for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct State<'a> {
    /// The mode.
    pub mode: Mode,
    /// The name of the data set; empty if it has none.
    pub ds_id: &'a str,
    /// The classes that text stands for where an op takes positions.
    pub classes: Option<&'a Levels>,
    /// The keys that hold such classes even if they are numbers.
    pub class_keys: &'a [&'a str],
    /// Whether `select` and `drop` pass over a key that is absent, as they do on a fitted model's
    /// rows, which need no column that is never read.
    pub is_lenient: bool,
}

impl<'a> State<'a> {
    /// The state for a data set without a name.
    pub fn new(mode: Mode) -> Self {
        Self { mode, ds_id: "", classes: None, class_keys: &[], is_lenient: false }
    }

    /// Names the data set.
    #[must_use]
    pub fn ds_id(self, ds_id: &'a str) -> Self {
        Self { ds_id, ..self }
    }
}

impl fmt::Display for State<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ds_id {
            "" => write!(formatter, "{} mode", self.mode),
            name => write!(formatter, "{} mode on `{name}`", self.mode),
        }
    }
}

/// Whether a list of plain names, or of names after `!`, takes in `name`. An empty one does.
pub(crate) fn admits(list: &[String], name: &str) -> bool {
    match list.first() {
        Some(first) if !first.starts_with('!') => list.iter().any(|entry| entry == name),
        _ => list.iter().all(|entry| bare(entry) != name),
    }
}

pub(crate) fn bare(entry: &str) -> &str {
    entry.strip_prefix('!').unwrap_or(entry)
}

pub(crate) fn check_scope(modes: &[String], ds_ids: &[String]) -> Result<()> {
    for (field, list) in [("mode", modes), ("ds_id", ds_ids)] {
        let negated = list.iter().filter(|entry| entry.starts_with('!')).count();
        let problem = format!("`{field}` cannot mix plain names with names after `!`");
        require(negated == 0 || negated == list.len(), problem)?;
    }
    modes.iter().try_for_each(|entry| bare(entry).parse::<Mode>().map(drop))?;
    ds_ids.iter().try_for_each(|entry| check_ds_id(bare(entry)))?;
    let runs = Mode::ALL.iter().any(|mode| admits(modes, mode.name()));
    require(runs, "`mode` rules out all four modes, so the op would never run")
}

/// Refuses a name that no op's `ds_id` could match.
pub fn check_ds_id(name: &str) -> Result<()> {
    let is_sound = !name.is_empty() && !name.starts_with('!') && !name.contains([':', ';', '|']);
    let rule = "it cannot be empty, start with `!`, or hold `:`, `;` or `|`";
    require(is_sound, format!("`{name}` is not a ds_id: {rule}"))
}

pub(crate) fn check_key(key: &str) -> Result<()> {
    let is_sound = !key.is_empty() && !key.contains([':', ';']) && key.matches('|').count() < 2;
    let rule = "it cannot be empty, or hold `:`, `;` or more than one `|`";
    require(is_sound, format!("`{key}` is not a key: {rule}"))
}
