//! What one feature's bins mean, and how a test on bins becomes a split on raw values.

use std::ops::Range;

use crate::{Missing, Rule, Split, Threshold};

/// Every feature keeps its missing values here.
pub(crate) const MISSING_BIN: usize = 0;
/// Holds a category's levels that are too rare to be split on. It always goes right.
pub(crate) const RARE_BIN: usize = 1;
pub(crate) const FIRST_LEVEL_BIN: usize = 2;
/// The bin of the rows that have a [`Scheme::Member`]'s level. The others are in the next.
pub(crate) const MEMBER_BIN: usize = 1;

/// How values map to bins.
#[derive(Clone, Debug)]
pub(crate) enum Scheme {
    /// Bin `i + 1` holds the values above exactly `i` of these thresholds.
    Number(Vec<Threshold>),
    /// These ascending levels have a bin each. A node splits only on those with `min_rows` in it.
    Category { levels: Vec<u32>, min_rows: u32 },
    /// Whether a row's set of levels has this one.
    Member(u32),
}

impl Scheme {
    pub fn bins(&self) -> usize {
        match self {
            Self::Number(thresholds) => thresholds.len() + 2,
            Self::Category { levels, .. } => FIRST_LEVEL_BIN + levels.len(),
            Self::Member(_) => MEMBER_BIN + 2,
        }
    }

    /// The bin of the rows for which a sparse column or a set of levels stores nothing.
    pub fn absent_bin(&self) -> usize {
        match self {
            Self::Number(cuts) => 1 + cuts.partition_point(|cut| cut.floor_f64() < 0.0),
            Self::Category { .. } | Self::Member(_) => MEMBER_BIN + 1,
        }
    }
}

/// Where a block keeps a feature's bins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// This column of one-byte bins.
    Bytes(usize),
    /// This column of two-byte bins.
    Wide(usize),
    /// Only the entries outside `absent_bin` are stored.
    Sparse { absent_bin: usize },
}

/// A feature as training sees it. A column of level sets gives one for each level.
#[derive(Clone, Debug)]
pub(crate) struct BinnedFeature {
    /// The position among the caller's features.
    pub source: usize,
    pub scheme: Scheme,
    pub storage: Storage,
    /// Its cells in a histogram: one a bin, then padding.
    pub cells: Range<usize>,
}

impl BinnedFeature {
    /// A feature that the layout has yet to place.
    pub(super) fn new(source: usize, scheme: Scheme, absent_bin: Option<usize>) -> Self {
        let storage = match absent_bin {
            Some(absent_bin) => Storage::Sparse { absent_bin },
            None if scheme.bins() <= 256 => Storage::Bytes(0),
            None => Storage::Wide(0),
        };
        Self { source, scheme, storage, cells: 0..0 }
    }

    /// The split that sends raw values as `test` sends their bins.
    pub fn split(&self, test: &Test) -> Split {
        let rule = match (&self.scheme, &test.left) {
            (Scheme::Number(thresholds), &Left::UpTo(bin)) => {
                let every_value = Threshold::Float(f64::INFINITY);
                Rule::AtMost(thresholds.get(usize::from(bin) - 1).copied().unwrap_or(every_value))
            }
            (Scheme::Category { levels, .. }, Left::Bins(bins)) => Rule::Levels(
                bins.iter().map(|&bin| levels[usize::from(bin) - FIRST_LEVEL_BIN]).collect(),
            ),
            (&Scheme::Member(level), _) => Rule::Levels(vec![level]),
            _ => unreachable!("a test has the form of its feature's scheme"),
        };
        let feature = self.source as u32;
        Split { feature, rule, missing: Missing::Null, missing_left: test.missing_left }
    }

    /// The bins that `split` sends left, if it cuts through none.
    pub fn left_bins(&self, split: &Split) -> Option<Left> {
        match (&self.scheme, &split.rule) {
            _ if split.missing != Missing::Null => None,
            (Scheme::Number(thresholds), Rule::AtMost(wanted)) => {
                let found = thresholds.binary_search_by(|threshold| threshold.compare(wanted));
                let every_value = *wanted == Threshold::Float(f64::INFINITY);
                let index = found.ok().or(every_value.then_some(thresholds.len()))?;
                Some(Left::UpTo(index as u16 + 1))
            }
            (Scheme::Category { levels, .. }, Rule::Levels(wanted)) => {
                let bin =
                    |level| Some((levels.binary_search(level).ok()? + FIRST_LEVEL_BIN) as u16);
                wanted.iter().map(bin).collect::<Option<_>>().map(Left::Bins)
            }
            (Scheme::Member(level), Rule::Levels(wanted)) => {
                (wanted == &[*level]).then_some(Left::UpTo(MEMBER_BIN as u16))
            }
            _ => None,
        }
    }
}

/// The bins of present values that go left.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Left {
    /// From 1 up to and including this one.
    UpTo(u16),
    /// These, ascending.
    Bins(Vec<u16>),
}

/// A split in terms of bins.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Test {
    /// The position among the binned features.
    pub feature: usize,
    pub left: Left,
    pub missing_left: bool,
}
