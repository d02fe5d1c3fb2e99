use ndarray::Array1;
use sapwood_core::threads::Threads;
use sapwood_core::{Cancel, Column, Features, MISSING_INTEGER, simd};

use super::support::*;
use crate::bins::{Binned, BinnedFeature, Ladder, MISSING_BIN, RARE_BIN, Scheme};
use crate::{Missing, Problem, Rule, Split, Threshold};

/// Bins a problem as three threads would, which makes several blocks of a few thousand rows.
pub(super) fn binned(problem: &Problem<'_>, settings: &str) -> Binned {
    let bin = || Binned::new(problem, None, &params(settings), &Cancel::default());
    Threads::Exactly(3).install(bin).unwrap()
}

fn number_bin(
    thresholds: &[Threshold],
    features: &Features<'_>,
    feature: u32,
    row: usize,
) -> usize {
    let is_at_most = |&threshold: &Threshold| {
        let rule = Rule::AtMost(threshold);
        Split { feature, rule, missing: Missing::Null, missing_left: false }
            .sends_left(features, row)
    };
    if is_at_most(&Threshold::Float(f64::INFINITY)) {
        1 + thresholds.partition_point(|threshold| !is_at_most(threshold))
    } else {
        MISSING_BIN
    }
}

/// A row's bin, from its raw value.
pub(super) fn plain_bin(feature: &BinnedFeature, features: &Features<'_>, row: usize) -> usize {
    match (&feature.scheme, features.columns().get(feature.source)) {
        (Scheme::Number(thresholds), _) => {
            number_bin(thresholds, features, feature.source as u32, row)
        }
        (Scheme::Category { levels: kept, .. }, Some(Column::Levels { codes, levels })) => {
            let unkept = if codes[row] < *levels { RARE_BIN } else { MISSING_BIN };
            kept.binary_search(&codes[row]).map_or(unkept, |position| RARE_BIN + 1 + position)
        }
        (Scheme::Member(level), Some(Column::LevelSets(sets))) => {
            2 - usize::from(sets.row(row).contains(level))
        }
        _ => unreachable!(),
    }
}

/// Often an extreme or a zero, and often a value that other draws give too.
pub(super) fn awkward_float(draws: &mut Draws) -> f64 {
    match draws.below(8) {
        0 => draws.pick(&[0.0, -0.0, 5e-324, -5e-324, 1e300, f64::INFINITY, f64::NEG_INFINITY]),
        1 => (1u64 << 60) as f64,
        2 | 3 => (draws.signed() * 20.0).round(),
        4 => (draws.signed() * 200.0).round() / 10.0,
        _ => draws.signed() * 20.0,
    }
}

fn awkward_integer(draws: &mut Draws) -> i64 {
    let near = draws.below(41) as i64 - 20;
    draws.pick(&[near, near, near, (1 << 60) + near, i64::MAX, i64::MIN + 1])
}

pub(super) fn awkward_threshold(draws: &mut Draws) -> Threshold {
    if draws.chance(0.2) {
        Threshold::Integer(awkward_integer(draws))
    } else {
        Threshold::Float(awkward_float(draws))
    }
}

/// A column of each number type, with gaps.
pub(super) fn awkward_columns(draws: &mut Draws, rows: usize) -> Vec<Column<'static>> {
    let floats = draws.many(rows, |it| if it.chance(0.1) { f64::NAN } else { awkward_float(it) });
    let integers =
        draws.many(rows, |it| if it.chance(0.1) { MISSING_INTEGER } else { awkward_integer(it) });
    let singles: Array1<f32> = floats.iter().rev().map(|&value| value as f32).collect();
    vec![Column::F32(singles.into()), column(floats), Column::I64(Array1::from(integers).into())]
}

#[test]
fn the_ladder_matches_a_binary_search() {
    let mut draws = Draws::new(1);
    let features = table(awkward_columns(&mut draws, 700));
    for count in [0, 1, 15, 16, 17, 100, 239, 240, 255, 256, 257, 1000] {
        let mut thresholds = draws.many(count, awkward_threshold);
        thresholds.sort_by(Threshold::compare);
        let ladder = Ladder::new(&thresholds);
        for (feature, column) in (0..).zip(features.columns()) {
            let start = draws.below(100);
            let expected: Vec<u32> = (start..700)
                .map(|row| number_bin(&thresholds, &features, feature, row) as u32)
                .collect();
            for (name, level) in simd::levels() {
                let mut bins = vec![u32::MAX; expected.len()];
                ladder.bin_rows(level, column, start, &mut bins);
                assert_eq!(bins, expected, "{name}, {count} thresholds, column {feature}");
            }
        }
    }
}

#[test]
fn edges_ascend_and_stay_within_max_bin() {
    let mut draws = Draws::new(2);
    for _ in 0..300 {
        let (max_bin, values, skew) =
            (3 + draws.below(30), 2 + draws.below(60), 1 + draws.below(4));
        // Some values are far commoner than their neighbours.
        let shares =
            draws.many(values, |it| 1 + (it.uniform().powi(3 * skew as i32) * 60.0) as usize);
        let column: Vec<f64> = (0..values)
            .flat_map(|value| std::iter::repeat_n(value as f64, shares[value]))
            .collect();
        let problem = regression(std::slice::from_ref(&column), &column);
        let layout = binned(&problem, &format!("max_bin={max_bin}")).layout;
        let scheme @ Scheme::Number(thresholds) = &layout.features[0].scheme else {
            unreachable!()
        };
        assert!(thresholds.is_sorted_by(|a, b| a.compare(b).is_lt()));
        assert!(scheme.bins() <= max_bin, "{} bins of {max_bin} for {shares:?}", scheme.bins());
        assert!(values >= max_bin || thresholds.len() == values - 1);
    }
}
