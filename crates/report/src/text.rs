//! Numbers as people read them, and text cut to fit.

/// Four significant digits, or all those before the point.
pub fn number(value: f64) -> String {
    match value.abs() {
        size if size.is_nan() => "–".into(),
        0.0 => "0".into(),
        size @ 1e3..1e12 => signed(value, count(size.round() as usize)),
        size @ 1e-4..1e3 => {
            signed(value, format!("{size:.*}", (3.0 - size.log10().floor()) as usize))
        }
        size => signed(value, format!("{size:.3e}")),
    }
}

/// [`number`] without the zeros that end a fraction, and with a year such as 2013 left alone.
pub fn short_number(value: f64) -> String {
    match number(value) {
        text if value.abs() < 1e4 && text.contains(',') => text.replace(',', ""),
        text if text.contains('.') && !text.contains('e') => {
            text.trim_end_matches('0').trim_end_matches('.').into()
        }
        text => text,
    }
}

/// [`number`] with no more decimals than `largest` gets, so that a column of them is easily compared.
pub fn number_beside(value: f64, largest: f64) -> String {
    if !(1e-4..1e3).contains(&largest) || !value.is_finite() {
        return number(value);
    }
    let digits = format!("{:.*}", (3.0 - largest.log10().floor()) as usize, value.abs());
    if digits.contains(|digit| matches!(digit, '1'..='9')) { signed(value, digits) } else { digits }
}

pub(crate) fn signed(value: f64, size: String) -> String {
    if value < 0.0 { format!("−{size}") } else { size }
}

/// With commas between the thousands.
pub fn count(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", self::count(thousands), count % 1000),
    }
}

/// Such as "1 row" or "2,000 rows".
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A share of 1. Only none reads as 0%, and only all as 100%.
pub fn percent(share: f64) -> String {
    match share {
        _ if share.is_nan() => "–".into(),
        0.0 => "0%".into(),
        1.0 => "100%".into(),
        0.0..0.0005 => "<0.1%".into(),
        0.9995..1.0 => ">99.9%".into(),
        _ => format!("{:.1}%", 100.0 * share),
    }
}

/// The text with a capital first letter.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The text, without its middle if it has more than `letters` letters.
pub fn shortened(text: &str, letters: usize) -> String {
    without_middle(text, letters as f64, |_| 1.0)
}

/// A little more than the width of the text in Arial at this size. Fonts cannot be measured
/// here, since the reader's browser chooses them.
pub(crate) fn width(text: &str, size: f64) -> f64 {
    text.chars().map(ems).sum::<f64>() * size
}

fn ems(letter: char) -> f64 {
    match letter {
        'i' | 'j' | 'l' | '\'' | '|' => 0.25,
        'f' | 'r' | 't' | 'I' | ' ' | '.' | ',' | ':' | ';' | '(' | ')' | '/' | '-' | '"' => 0.34,
        'm' | 'w' | 'M' | '%' => 0.88,
        'W' | '@' | '…' | '\u{2e80}'.. => 1.05,
        _ if letter.is_uppercase() => 0.74,
        _ => 0.59,
    }
}

/// The text within `room` pixels. The middle goes, since long names often differ at their ends.
pub(crate) fn fitted(text: &str, size: f64, room: f64) -> String {
    without_middle(text, room / size, ems)
}

fn without_middle(text: &str, room: f64, size: impl Fn(char) -> f64) -> String {
    if text.chars().map(&size).sum::<f64>() <= room + 1e-6 {
        return text.into();
    }
    let fitting = |letters: &mut dyn Iterator<Item = char>, share: f64| -> usize {
        let mut left = share * (room - size('…'));
        let fits = |letter: &char| {
            left -= size(*letter);
            left >= 0.0
        };
        letters.take_while(fits).map(char::len_utf8).sum()
    };
    let (start, end) = (fitting(&mut text.chars(), 0.65), fitting(&mut text.chars().rev(), 0.35));
    format!("{}…{}", &text[..start], &text[text.len() - end..])
}

/// The text on up to `lines` lines of `room` pixels, broken at spaces.
pub(crate) fn wrapped(text: &str, size: f64, room: f64, lines: usize) -> Vec<String> {
    let mut spaces = text.match_indices(' ').map(|(at, _)| at).peekable();
    let first = spaces.peek().copied();
    let fitting = spaces.take_while(|&at| width(&text[..at], size) <= room).last();
    let end = fitting.or(first).filter(|_| lines > 1 && width(text, size) > room);
    let rest = end.map_or(Vec::new(), |at| wrapped(&text[at + 1..], size, room, lines - 1));
    [fitted(&text[..end.unwrap_or(text.len())], size, room)].into_iter().chain(rest).collect()
}

/// Replaces the letters that XML forbids, and those that would reorder the text around them.
pub(crate) fn harmless(document: &str) -> String {
    let is_harmful = |letter: char| {
        (letter.is_control() && !matches!(letter, '\n' | '\r' | '\t'))
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            || matches!(letter, '\u{fffe}' | '\u{ffff}')
    };
    document.replace(is_harmful, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits() {
        let values = [0.0, -0.012345, 3.5, 999.9, 12345.6, 2e-7, f64::NAN];
        let expected = ["0", "−0.01235", "3.500", "999.9", "12,346", "2.000e-7", "–"];
        assert_eq!(values.map(number), expected);
        assert_eq!([3.5, 100.0, 2013.0, 2e4].map(short_number), ["3.5", "100", "2013", "20,000"]);
    }

    #[test]
    fn a_rare_share_is_not_rounded_away() {
        let expected = ["0%", "<0.1%", "25.0%", ">99.9%", "100%"];
        assert_eq!([0.0, 1e-6, 0.25, 0.99999, 1.0].map(percent), expected);
    }

    #[test]
    fn cut_text_fits_and_keeps_both_ends() {
        for text in ["a_very_long_column_name_that_ends_in_7", "長い長い長い長い長い長い名前7"]
        {
            let cut = fitted(text, 12.0, 100.0);
            assert!(width(&cut, 12.0) <= 100.0 && cut.ends_with('7') && cut.contains('…'), "{cut}");
        }
        assert_eq!(wrapped("age <= 30 or missing", 12.0, 70.0, 3), ["age <= 30", "or missing"]);
    }
}
