//! Short plain numbers, which are most cells of most files, read without a branch on any digit.

use std::hint::select_unpredictable as pick;

use fearless_simd::dispatch;
use sapwood_core::simd;

/// The most cells that are read at once.
pub(crate) const RUN: usize = 128;

const WIDTH: usize = 16;
const ONES: u64 = u64::from_ne_bytes([1; 8]);

/// The last `length` bytes of `text`, if they are a minus or not and up to 16 digits.
#[inline(always)]
pub(crate) fn integer(text: &[u8], length: usize) -> Option<i64> {
    let (words, length, is_negative) = window(text, length);
    let (number, are_digits) = digits(lanes(words, length));
    (are_digits & (1..=WIDTH as u64).contains(&length))
        .then(|| pick(is_negative, -(number as i64), number as i64))
}

/// Reads the cells of `text` between `bounds`, which may also have a point. One that is not such a
/// number, or whose double is more than one division away, gives NaN.
pub(crate) fn decimals(text: &[u8], bounds: &[u32], numbers: &mut [f64; RUN]) {
    let [mut firsts, mut seconds, mut lengths] = [[0; RUN]; 3];
    for (at, bounds) in bounds.windows(2).enumerate().take(RUN) {
        let (words, length, is_negative) =
            window(&text[..bounds[1] as usize], (bounds[1] - bounds[0]) as usize);
        ([firsts[at], seconds[at]], lengths[at]) = (words, length | u64::from(is_negative) << 63);
    }
    dispatch!(simd::level(), _ => for at in 0..RUN {
        let size = decimal([firsts[at], seconds[at]], lengths[at] << 1 >> 1);
        numbers[at] = f64::from_bits(size.to_bits() | lengths[at] & 1 << 63);
    });
}

/// The 16 bytes that end with a cell, its length after any minus, and whether it has one. The
/// length is 0 if there are not so many bytes.
#[inline(always)]
fn window(text: &[u8], length: usize) -> ([u64; 2], u64, bool) {
    let (Some(&bytes), Some(&initial)) = (text.last_chunk(), text.get(text.len() - length)) else {
        return ([0; 2], 0, false);
    };
    let (words, is_negative) = (u128::from_le_bytes(bytes), initial == b'-');
    ([words as u64, (words >> 64) as u64], length as u64 - u64::from(is_negative), is_negative)
}

/// A byte a lane, with digits as 0 to 9, and zeros before the last `length`.
#[inline(always)]
fn lanes([first, second]: [u64; 2], length: u64) -> [u64; 2] {
    let last = |word: u64, count: u64| {
        (word ^ (ONES * u64::from(b'0'))) & !pick(count < 8, u64::MAX >> (8 * (count % 8)), 0)
    };
    [last(first, length.saturating_sub(8)), last(second, length)]
}

#[inline(always)]
fn decimal(words: [u64; 2], length: u64) -> f64 {
    let [first, second] = lanes(words, length);
    let point_in = |lanes: u64| {
        let others = lanes ^ (ONES * u64::from(b'.' ^ b'0'));
        let points = others.wrapping_sub(ONES) & !others & (ONES << 7);
        points & points.wrapping_neg()
    };
    let (early, late) = (point_in(first), point_in(second));
    let has_point = early | late != 0;
    // The lanes up to the point move over it.
    let moved = [
        pick(has_point, (early << 1).wrapping_sub(1), 0),
        pick(has_point & (early == 0), (late << 1).wrapping_sub(1), 0),
    ];
    let (number, are_digits) = digits([
        first << 8 & moved[0] | first & !moved[0],
        (second << 8 | first >> 56) & moved[1] | second & !moved[1],
    ]);
    let places = pick(has_point, (moved[0].count_zeros() + moved[1].count_zeros()) / 8, 0);
    let power = |bit: u32, power: f64| pick(places & bit != 0, power, 1.0);
    let scale = power(1, 1e1) * power(2, 1e2) * (power(4, 1e4) * power(8, 1e8));
    let fits = (length > has_point.into()) & (length <= WIDTH as u64) & (number <= 1 << 53);
    // Both operands are exact, so the quotient is rounded once.
    pick(are_digits & fits, number as i64 as f64 / scale, f64::NAN)
}

/// The number that the lanes spell, and whether each is a digit.
#[inline(always)]
fn digits([first, second]: [u64; 2]) -> (u64, bool) {
    // Each product adds neighbours in pairs: first digits, then hundreds, then ten thousands.
    let eight = |lanes: u64| {
        let pairs = lanes.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    };
    let others = |lanes: u64| (lanes | lanes.wrapping_add(ONES * 0x76)) & (ONES << 7);
    (eight(first) * 100_000_000 + eight(second), others(first) | others(second) == 0)
}

#[cfg(test)]
mod tests {
    use sapwood_core::random::{Key, Purpose};

    use super::*;

    #[test]
    fn what_is_read_is_what_the_standard_library_reads() {
        let (key, mut read, mut numbers) = (Key::new(1, Purpose::BinSample), 0, [0.0; RUN]);
        for case in 0..20_000_u64 {
            let alphabet: Vec<char> = "012345678901234567890123456789..--/:e é".chars().collect();
            let letter =
                |at| alphabet[(key.uniform(case << 8 | at) * alphabet.len() as f64) as usize];
            let cell: String = (0..case % 20).map(letter).collect();
            let text = format!("-12345678.9012345{cell}");
            let bounds = [text.len() - cell.len(), text.len()].map(|it| it as u32);
            decimals(text.as_bytes(), &bounds, &mut numbers);
            if let Some(number) = Some(numbers[0]).filter(|it| !it.is_nan()) {
                assert_eq!(Ok(number.to_bits()), cell.parse().map(f64::to_bits), "{cell}");
                read += 1;
            }
            let expected =
                cell.parse().ok().filter(|_| cell.trim_start_matches('-').len() <= WIDTH);
            assert_eq!(integer(text.as_bytes(), cell.len()), expected, "{cell}");
        }
        assert!(read > 3_000);
    }
}
