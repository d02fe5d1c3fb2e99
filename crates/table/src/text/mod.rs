//! Numbers, dates and missing values as people spell them.

mod conventions;
mod number;
mod reader;
pub(crate) mod short;
mod time;
mod truth;

use std::borrow::Cow;

pub(crate) use conventions::Conventions;
pub use number::DecimalMark;
pub(crate) use number::{canonical_number, has_leading_zero, is_number, plain_number};
pub(crate) use reader::Reader;
pub use time::DateOrder;
pub(crate) use time::{duration, is_time, iso_time, write_duration, write_time};
pub(crate) use truth::{Answer, boolean};
use unicode_normalization::UnicodeNormalization;

/// Whether a trimmed cell is missing in any column. These are the spellings that pandas knows,
/// so a file and the frame read from it agree.
#[inline]
pub(crate) fn is_missing(cell: &str) -> bool {
    matches!(
        cell,
        "" | "NA"
            | "N/A"
            | "n/a"
            | "#N/A"
            | "#NA"
            | "<NA>"
            | "NaN"
            | "nan"
            | "-NaN"
            | "-nan"
            | "NULL"
            | "null"
            | "None"
            | "NaT"
            | "\\N"
    )
}

/// Whether a trimmed cell is missing among numbers or dates. Among words, some are levels.
pub(crate) fn is_placeholder(cell: &str) -> bool {
    const WORDS: [&str; 11] =
        ["?", "-", "--", "\u{2013}", "\u{2014}", ".", "na", "n/a", "n.a.", "null", "none"];
    is_missing(cell) || WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// A cell without the differences that cannot be seen: spaces around it, the kind of a space or a
/// line ending, and whether an accent is a character of its own.
pub(crate) fn tidied(cell: &str) -> Cow<'_, str> {
    if cell.contains("\r\n") {
        return tidied(&cell.replace("\r\n", "\n").replace('\r', "\n")).into_owned().into();
    } else if cell.is_ascii() {
        return cell.trim().into();
    }
    cell.trim().nfc().map(|letter| if letter == '\u{a0}' { ' ' } else { letter }).collect()
}
