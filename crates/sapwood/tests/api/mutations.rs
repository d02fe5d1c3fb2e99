//! The fuzz targets on seeded mutations of their seeds, which may be refused but must not panic.

#[path = "../../../../fuzz/src/targets/mod.rs"]
mod targets;

use std::panic::catch_unwind;

use sapwood_core::random::{Key, Purpose};
use targets::Target;

const NUMBERS: [&str; 10] =
    ["0", "1", "-1", "2", "7", "0.5", "65536", "4294967295", "18446744073709551615", "1e308"];

fn mutate(bytes: &mut Vec<u8>, key: Key) {
    let draw = |index, below: usize| key.bits(index) as usize % below;
    let at = draw(0, bytes.len());
    match draw(1, 10) {
        0 => drop(bytes.remove(at)),
        1 => bytes.insert(at, draw(2, 256) as u8),
        2 => bytes[at..].iter_mut().take(5).for_each(|byte| *byte = 0xff),
        3 => bytes[at] = draw(2, 256) as u8,
        4 | 5 => bytes[at] ^= 1 << draw(2, 8),
        6 => bytes[at] = bytes[draw(2, bytes.len())],
        // Text mostly stays readable when one number takes the place of another.
        _ => {
            let start = (at..bytes.len()).find(|&it| bytes[it].is_ascii_digit()).unwrap_or(at);
            let digits =
                bytes[start..].iter().take_while(|it| b"0123456789.E".contains(it)).count();
            bytes.splice(start..start + digits, NUMBERS[draw(2, NUMBERS.len())].bytes());
        }
    }
}

fn survives(target: &Target, trials: u64) {
    let (seeds, mut accepted) = ((target.seeds)(), 0);
    assert!(seeds.iter().all(|seed| (target.check)(seed)));
    for (trial, seed) in (0..trials).zip(seeds.iter().cycle()) {
        let (key, mut bytes) = (Key::new(trial, Purpose::RowSample), seed.clone());
        (0..=key.bits(0) % 2).for_each(|change| mutate(&mut bytes, key.with(change)));
        let outcome = catch_unwind(|| (target.check)(&bytes));
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("{}, trial {trial}", target.name)));
    }
    assert!((trials / 50..trials * 9 / 10).contains(&accepted), "{}: {accepted}", target.name);
}

#[test]
fn every_parser_survives_mutations() {
    std::thread::scope(|scope| {
        for target in &targets::ALL {
            scope.spawn(|| survives(target, 1000));
        }
    });
}
