use sapwood_core::loss::Curvature;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::simd;

use super::bins::binned;
use super::support::*;
use crate::bins::{Binned, Left, RARE_BIN, Scheme, Test};
use crate::plan::Plan;
use crate::shard::rows::{Divider, RowSet};
use crate::shard::state::{BlockState, Refresh};

const ROWS: usize = 9000;

/// Divides a random `share` of the rows both ways round, and compares with `goes_left`.
fn assert_divides(
    binned: &Binned,
    divider: &Divider<'_>,
    draws: &mut Draws,
    goes_left: impl Fn(usize) -> bool,
    case: &str,
) {
    let share = draws.pick(&[1.0, 0.4, 0.01]);
    let is_in = draws.many(ROWS, |it| it.chance(share));
    let expected: [Vec<usize>; 2] =
        (0..ROWS).filter(|&row| is_in[row]).partition(|&row| goes_left(row)).into();
    let listed = |set: RowSet| -> Vec<usize> {
        let blocks = binned.blocks.iter().enumerate();
        blocks
            .flat_map(|(index, block)| {
                set.in_block(index).iter().map(|&row| block.rows.start + usize::from(row))
            })
            .collect()
    };
    for left_is_larger in [false, true] {
        let sides = RowSet::of(binned, |_, row| is_in[row]).divide(divider, left_is_larger);
        assert!(sides.map(listed) == expected, "{case}");
    }
}

#[test]
fn rows_divide_by_bins_as_they_do_by_raw_values() {
    let (problem, mut draws) = (mixed(REGRESSION, ROWS, 0, 1), Draws::new(1));
    let binned = binned(&problem, "max_bin=600");
    for (index, feature) in binned.layout.features.iter().enumerate() {
        for (name, level) in simd::levels().repeat(3) {
            let bins = feature.scheme.bins();
            let (left, missing_left) = match feature.scheme {
                Scheme::Number(_) => {
                    (Left::UpTo(1 + draws.below(bins - 1) as u16), draws.chance(0.5))
                }
                Scheme::Member(_) => (Left::UpTo(1), false),
                Scheme::Category { .. } => {
                    let levels = (RARE_BIN as u16 + 1..bins as u16).filter(|_| draws.chance(0.4));
                    (Left::Bins(levels.collect()), draws.chance(0.5))
                }
            };
            let test = Test { feature: index, left, missing_left };
            let split = feature.split(&test);
            assert_eq!(binned.layout.test(&split).as_ref(), Some(&test));
            let goes_left = |row| split.sends_left(&problem.training.features, row);
            let divider = Divider::by_test(level, &binned, &test);
            assert_divides(&binned, &divider, &mut draws, goes_left, &format!("{name}, {test:?}"));
        }
    }
}

#[test]
fn rows_are_sampled_by_their_position_in_the_table() {
    let (binned, mut draws) = (binned(&on_grid(REGRESSION, ROWS), ""), Draws::new(1));
    let (key, site) = (Key::new(1, Purpose::RowSample), Default::default());
    for (name, level) in simd::levels() {
        for share in [0.0, 0.3, 1.0] {
            let divider = Divider::by_chance(level, &binned, &site, key, share);
            assert_divides(
                &binned,
                &divider,
                &mut draws,
                |row| key.uniform(row as u64) < share,
                name,
            );
        }
    }
}

#[test]
fn derivatives_match_the_formulas() {
    const ROWS: usize = 301;
    let mut draws = Draws::new(1);
    for (goal, strategy) in STRATEGIES {
        let problem = on_grid(goal, ROWS);
        let (plan, binned) =
            (Plan::new(&problem, &params(strategy), |_, _| ()).unwrap(), binned(&problem, ""));
        let (labels, shape, outputs) = (&problem.training.labels, plan.shape, plan.outputs);
        let (weights, bias) =
            (draws.many(ROWS, Draws::uniform), draws.many(outputs, Draws::signed));
        let scores = draws.many(ROWS * outputs, |it| it.signed() * it.pick(&[1.0, 30.0, 900.0]));
        let refreshed = |level| {
            let mut state = BlockState::new(&binned.blocks[0], outputs, labels, Some(&weights));
            state.scores.copy_from_slice(&scores);
            let extents = state.refresh(&Refresh {
                level,
                plan: &plan,
                site: &labels.site,
                shape,
                bias: &bias,
                spreads: &[],
                given: None,
            });
            (state.derivatives.to_vec(), extents)
        };
        let found = refreshed(simd::level());
        for (name, level) in simd::levels() {
            assert!(refreshed(level) == found, "{name}, {goal:?} {strategy}");
        }

        let is_raised = goal == CLASSES && shape.curvature == Curvature::PerOutput;
        let factor = if is_raised { outputs as f64 / (outputs - 1) as f64 } else { 1.0 };
        for row in 0..ROWS {
            let scores: Vec<f64> = (0..outputs).map(|k| scores[k * ROWS + row] + bias[k]).collect();
            let targets: Vec<f64> = labels.targets.iter().map(|it| it[row]).collect();
            let (gradient, hessian) = derivatives(goal.0, &scores, &targets);
            let mut entries = match shape.curvature {
                Curvature::Full => {
                    (0..outputs).flat_map(|k| &hessian[k][k + 1..]).map(|it| -it).collect()
                }
                _ => (0..outputs).map(|k| factor * hessian[k][k]).collect::<Vec<_>>(),
            };
            let mut lanes: Vec<f64> = (gradient.iter().zip(entries.drain(..outputs)))
                .flat_map(|(gradient, entry)| [gradient / plan.unit, entry])
                .collect();
            lanes.extend(entries);
            for (lane, expected) in lanes.iter().map(|value| value * weights[row]).enumerate() {
                let width = shape.plane_lanes;
                let found = f64::from(found.0[(lane / width * ROWS + row) * width + lane % width]);
                let is_close = (found - expected).abs() < 1e-6 * expected.abs() + 1e-15;
                assert!(is_close, "{found} for {expected} in lane {lane}: {goal:?} {strategy}");
            }
        }
    }
}
