//! Dates, times and durations in text, as nanoseconds.

use std::fmt;

use chrono::{DateTime, Month, NaiveDate};

use super::number::is_digits;

/// What comes first in a date such as `03/04/2026`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The 3rd of April.
    DayFirst,
    /// The 4th of March.
    MonthFirst,
}

const SECOND: i128 = 1_000_000_000;
const HOUR: i128 = 3_600 * SECOND;
const DAY: i128 = 24 * HOUR;

/// A date that starts as `2026-04-03` does, perhaps with a time and a zone.
#[inline]
pub(crate) fn iso_time(text: &str) -> Option<i128> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, ..] = text.as_bytes() else { return None };
    time(text, DateOrder::DayFirst)
}

pub(crate) fn is_time(text: &str) -> bool {
    time(text, DateOrder::DayFirst).or_else(|| time(text, DateOrder::MonthFirst)).is_some()
}

/// A date, perhaps with a time and a zone. Without a zone it is taken as UTC.
pub(super) fn time(text: &str, order: DateOrder) -> Option<i128> {
    let (date, rest) = date(text, order)?;
    let midnight = i128::from(date.and_hms_opt(0, 0, 0)?.and_utc().timestamp()) * SECOND;
    if rest.is_empty() {
        return Some(midnight);
    }
    let (clock, rest) = clock(rest.strip_prefix(['T', ' ', ','])?.trim_start())?;
    let offset = match rest.split_at_checked(1) {
        None => 0,
        _ if matches!(rest, "Z" | "UTC" | "GMT") => 0,
        Some((sign @ ("+" | "-"), zone)) => {
            let (hours, minutes) = zone.split_at_checked(2)?;
            let minutes = if minutes.is_empty() { "0" } else { minutes.trim_start_matches(':') };
            let offset = digits(hours, 2)? * HOUR + digits(minutes, 2)? * 60 * SECOND;
            if sign == "-" { -offset } else { offset }
        }
        Some(_) => return None,
    };
    (clock <= DAY + SECOND).then_some(midnight + clock - offset)
}

/// A time of day, or a duration such as `36:00:00` or `2 days 01:30:00`.
pub(crate) fn duration(text: &str) -> Option<i128> {
    let whole_clock = |text: &str| clock(text).filter(|(_, rest)| rest.is_empty()).map(|(t, _)| t);
    match text.split_once(" day") {
        Some((days, rest)) => {
            let rest = rest.trim_start_matches(['s', ',', ' ', '+']);
            let clock = if rest.is_empty() { 0 } else { whole_clock(rest)? };
            Some(i128::from(days.parse::<i32>().ok()?) * DAY + clock)
        }
        None => whole_clock(text),
    }
}

/// The date that `text` starts with, and the rest.
fn date(text: &str, order: DateOrder) -> Option<(NaiveDate, &str)> {
    let (first, rest) = token(text)?;
    let separator = rest.chars().next().filter(|&separator| "-/. ".contains(separator))?;
    let (second, rest) = token(&rest[1..])?;
    let named = !is_digits(first) || !is_digits(second);
    let rest = rest.strip_prefix(", ").filter(|_| named).or(rest.strip_prefix(separator))?;
    let (third, rest) = token(rest)?;
    let (year, month, day) = match separator {
        ' ' if !named => return None,
        _ if first.len() == 4 && is_digits(first) => (first, second, third),
        _ if !is_digits(first) => (third, first, second),
        _ if named => (third, second, first),
        // Version numbers such as 1.2.10 are not dates.
        '.' | '-' if third.len() == 2 && first.len() + second.len() < 4 => return None,
        '.' => (third, second, first),
        _ if order == DateOrder::DayFirst => (third, second, first),
        _ => (third, first, second),
    };
    let year = match (year.len(), digits(year, 4)?) {
        (4, year) => year,
        (2, year) => year + if year < 69 { 2000 } else { 1900 },
        _ => return None,
    };
    let month = match digits(month, 2) {
        Some(number) => number as u32,
        None => month.parse::<Month>().ok()?.number_from_month(),
    };
    Some((NaiveDate::from_ymd_opt(year as i32, month, digits(day, 2)? as u32)?, rest))
}

/// The hours, minutes and perhaps seconds that `text` starts with, and the rest.
fn clock(text: &str) -> Option<(i128, &str)> {
    fn sixtieths(text: &str) -> Option<(i128, &str)> {
        let (part, rest) = text.strip_prefix(':')?.split_at_checked(2)?;
        Some((digits(part, 2).filter(|&part| part <= 60)?, rest))
    }
    let (hours, rest) = token(text)?;
    let (minutes, rest) = sixtieths(rest)?;
    let (seconds, rest) = sixtieths(rest).unwrap_or((0, rest));
    let (fraction, rest) = rest.strip_prefix(['.', ',']).and_then(token).unwrap_or(("0", rest));
    let fraction = &fraction[..fraction.len().min(9)];
    let nanoseconds = digits(fraction, 9)? * 10_i128.pow(9 - fraction.len() as u32);
    let (hours, rest) = (digits(hours, 9)?, rest.trim_start());
    let (hours, rest) = match rest.split_at_checked(2) {
        Some(("AM" | "am", rest)) => (hours % 12, rest.trim_start()),
        Some(("PM" | "pm", rest)) => (hours % 12 + 12, rest.trim_start()),
        _ => (hours, rest),
    };
    Some((hours * HOUR + (minutes * 60 + seconds) * SECOND + nanoseconds, rest))
}

/// The run of digits, or of letters, that `text` starts with, and the rest.
fn token(text: &str) -> Option<(&str, &str)> {
    let numeric = text.as_bytes().first()?.is_ascii_digit();
    let belongs =
        |byte: &u8| if numeric { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() };
    let length = text.bytes().take_while(belongs).count();
    (length > 0).then(|| text.split_at(length))
}

fn digits(text: &str, most: usize) -> Option<i128> {
    let fits = text.len() <= most && is_digits(text);
    fits.then(|| text.bytes().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0')).into())
}

pub(crate) fn write_time(formatter: &mut fmt::Formatter<'_>, nanoseconds: i128) -> fmt::Result {
    let seconds = i64::try_from(nanoseconds.div_euclid(SECOND)).unwrap_or(i64::MAX);
    match DateTime::from_timestamp(seconds, nanoseconds.rem_euclid(SECOND) as u32) {
        Some(time) if nanoseconds % DAY == 0 => write!(formatter, "{}", time.date_naive()),
        Some(time) => write!(formatter, "{}", time.naive_utc()),
        None => write!(formatter, "{nanoseconds}"),
    }
}

pub(crate) fn write_duration(formatter: &mut fmt::Formatter<'_>, nanoseconds: i128) -> fmt::Result {
    let (days, rest) = (nanoseconds.div_euclid(DAY), nanoseconds.rem_euclid(DAY));
    if days != 0 {
        write!(formatter, "{days} days ")?;
    }
    write!(formatter, "{}", DateTime::from_timestamp_nanos(rest as i64).time())
}
