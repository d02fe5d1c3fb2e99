//! Numbers in text.

use crate::raw::Value;

/// The mark before a number's fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// A number as programs write it. An integer keeps all its digits.
#[inline]
pub(crate) fn plain_number(text: &str) -> Option<Value<'static>> {
    match text.parse() {
        Ok(integer) => Some(Value::Integer(integer)),
        Err(_) => fast_float2::parse(text).ok().map(Value::float),
    }
}

/// The number for which `text` is the usual spelling: `7`, `7.0` or `1.5`, but not `007` or `1.50`.
#[inline]
pub(crate) fn canonical_number(text: &str) -> Option<Value<'static>> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    if !is_digits(whole) || !is_digits(fraction) || has_leading_zero(whole) {
        None
    } else if fraction == "0" {
        text.strip_suffix(".0").unwrap_or(text).parse().ok().map(Value::Integer)
    } else if fraction.ends_with('0') || unsigned.len() > 16 {
        None
    } else {
        text.parse().ok().map(Value::Float)
    }
}

/// Whether this is a code such as `007`.
pub(crate) fn has_leading_zero(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && is_digits(text)
}

pub(crate) fn is_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| number(text, mark).is_some())
}

/// A number as people write it: perhaps with grouped thousands, a currency, a percent sign, or
/// parentheses or a trailing minus for a negative amount.
pub(super) fn number(text: &str, mark: DecimalMark) -> Option<Value<'static>> {
    let (decimal, group) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let enclosed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let text = enclosed.unwrap_or(text);
    let percentage = text.strip_suffix('%');
    let is_currency = |symbol: char| "$€£¥₹".contains(symbol) || symbol.is_whitespace();
    let text = percentage.unwrap_or(text).trim_matches(is_currency);
    let negated = text.strip_prefix(['-', '\u{2212}']).or(text.strip_suffix('-'));
    let text = negated.or(text.strip_prefix('+')).unwrap_or(text).trim_start_matches(is_currency);
    if !text.starts_with(|first: char| first.is_ascii_digit() || first == decimal) {
        return None;
    }

    let (whole, fraction) = text.split_once(decimal).map_or((text, None), |(w, f)| (w, Some(f)));
    let mut plain = String::from(if enclosed.is_some() || negated.is_some() { "-" } else { "" });
    match whole.chars().find(|&c| c == group || "'’ \u{a0}\u{202f}".contains(c)) {
        Some(separator) => {
            let groups: Vec<&str> = whole.split(separator).collect();
            let leads = groups[0].len() <= 3 && !groups[0].starts_with('0');
            let threes = groups[1..].iter().all(|group| group.len() == 3);
            (leads && threes && groups.iter().all(|group| is_digits(group))).then_some(())?;
            plain.extend(groups);
        }
        None => plain.push_str(whole),
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    plain.extend(percentage.map(|_| "e-2"));
    plain_number(&plain)
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
