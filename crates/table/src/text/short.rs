//! Short plain numbers, which are most cells of most files, read without a branch on any digit.

const WIDTH: usize = 16;
const ONES: u128 = u128::from_ne_bytes([1; WIDTH]);

static SIGNS: [f64; 2] = [1.0, -1.0];
const POWERS_OF_TEN: [f64; WIDTH] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// The last `length` bytes of `text`, if they are a minus or not and up to 16 digits.
#[inline(always)]
pub(crate) fn integer(text: &[u8], length: usize) -> Option<i64> {
    let (is_negative, lanes, _) = unsigned(text, length)?;
    let number = digits(lanes)? as i64;
    Some(std::hint::select_unpredictable(is_negative, -number, number))
}

/// The same with a point or not, if the double is one division away.
#[inline(always)]
pub(crate) fn decimal(text: &[u8], length: usize) -> Option<f64> {
    let (is_negative, lanes, length) = unsigned(text, length)?;
    let others = lanes ^ (ONES * u128::from(b'.' ^ b'0'));
    let points = others.wrapping_sub(ONES) & !others & (ONES << 7);
    let (lanes, decimals) = match points.trailing_zeros() as usize / 8 {
        WIDTH => (lanes, 0),
        _ if length == 1 => return None,
        point => {
            let before = (1 << (8 * point)) - 1;
            ((lanes & before) << 8 | (lanes & (!before << 8)), WIDTH - 1 - point)
        }
    };
    // Both operands are exact, so the quotient is rounded once.
    let number = digits(lanes).filter(|&it| it <= 1 << 53)? as i64 as f64 / POWERS_OF_TEN[decimals];
    // The compiler would make a branch of any choice between two floats.
    Some(number * SIGNS[usize::from(is_negative)])
}

/// The sign, and what follows it with its length: a byte a lane, with digits as 0 to 9 and zeros in
/// front.
#[inline(always)]
fn unsigned(text: &[u8], length: usize) -> Option<(bool, u128, usize)> {
    let is_negative = *text.get(text.len() - length)? == b'-';
    let length = length - usize::from(is_negative);
    let lanes = u128::from_le_bytes(*text.last_chunk()?) ^ (ONES * u128::from(b'0'));
    (1..=WIDTH)
        .contains(&length)
        .then(|| (is_negative, lanes & u128::MAX << (8 * (WIDTH - length)), length))
}

/// The number that the lanes spell, if each is a digit.
#[inline(always)]
fn digits(lanes: u128) -> Option<u64> {
    // Each product adds neighbours in pairs: first digits, then hundreds, then ten thousands.
    let eight = |lanes: u64| {
        let pairs = lanes.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        fours.wrapping_mul(10_000 << 32 | 1) >> 32
    };
    let are_digits = (lanes | lanes.wrapping_add(ONES * 0x76)) & (ONES << 7) == 0;
    are_digits.then(|| eight(lanes as u64) * 100_000_000 + eight((lanes >> 64) as u64))
}

#[cfg(test)]
mod tests {
    use sapwood_core::random::{Key, Purpose};

    use super::*;

    #[test]
    fn what_is_read_is_what_the_standard_library_reads() {
        let (key, mut read) = (Key::new(1, Purpose::BinSample), 0);
        for case in 0..60_000_u64 {
            let alphabet: Vec<char> = "012345678901234567890123456789..--/:e é".chars().collect();
            let letter =
                |at| alphabet[(key.uniform(case << 8 | at) * alphabet.len() as f64) as usize];
            let cell: String = (0..case % 20).map(letter).collect();
            let text = format!("-12345678.9012345{cell}");
            if let Some(number) = decimal(text.as_bytes(), cell.len()) {
                assert_eq!(Ok(number.to_bits()), cell.parse().map(f64::to_bits), "{cell}");
                read += 1;
            }
            let expected =
                cell.parse().ok().filter(|_| cell.trim_start_matches('-').len() <= WIDTH);
            assert_eq!(integer(text.as_bytes(), cell.len()), expected, "{cell}");
        }
        assert!(read > 10_000);
    }
}
