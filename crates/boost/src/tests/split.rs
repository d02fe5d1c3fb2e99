//! A numbered example is a worked example of TensorFlow Boosted Trees' behaviour.

use sapwood_core::loss::Curvature;
use sapwood_core::{Column, LevelSets, simd};

use super::bins::binned;
use super::histogram::{Given, quantised, scale_for};
use super::support::*;
use crate::bins::Scheme;
use crate::constraints::Constraints;
use crate::histogram::{Scale, Shape};
use crate::plan::Plan;
use crate::split::scan::{Cells, Cuts, SCAN_WIDTH, scan, scan_plainly};
use crate::split::scorer::solve_symmetric;
use crate::split::{Penalties, Scorer, Searcher, Summed};
use crate::{Rule, Split, Threshold};

fn scorer(shape: Shape, scale: &Scale, settings: &str) -> Scorer {
    let params = params(&format!("reg_lambda=0 min_child_weight=0 {settings}"));
    let plan = Plan::new(&on_grid(REGRESSION, 2), &params, |_, _| ()).unwrap();
    Scorer::new(shape, scale.clone(), 1.0, Penalties::new(&plan))
}

#[test]
fn vector_scans_match_the_plain_one() {
    let (binned, mut draws) = (binned(&mixed(REGRESSION, 2000, 1, 1), ""), Draws::new(1));
    let layout = &binned.layout;
    let penalties =
        ["", "reg_lambda=3 reg_alpha=0.7", "min_child_samples=25", "min_child_weight=9"];
    let diagonal = [1, 2, 4, 7].map(|outputs| Shape::new(outputs, Curvature::Diagonal));
    for shape in diagonal.into_iter().chain((3..8).map(|it| Shape::new(it, Curvature::Full))) {
        let outputs = shape.outputs;
        let given = Given::random(&binned, shape, &mut draws);
        for (settings, share) in penalties.into_iter().flat_map(|it| [(it, 1.0), (it, 0.05)]) {
            let is_in = draws.many(2000, |it| it.chance(share));
            let (histogram, total) = given.sum(simd::level(), |_| true, |row| is_in[row], None);
            let scorer = scorer(shape, &given.scale, settings);
            let running =
                layout.features.iter().filter(|it| !matches!(it.scheme, Scheme::Category { .. }));
            for (feature, first_goes_right) in running.flat_map(|it| [(it, false), (it, true)]) {
                let cells = Cells {
                    lanes: &histogram.lanes()[feature.cells.start * shape.plane_lanes..],
                    plane_stride: layout.cells() * shape.plane_lanes,
                    plane_lanes: shape.plane_lanes,
                };
                let count = feature.scheme.bins();
                let ranges = [[f64::NEG_INFINITY, 0.02], [-0.01, 0.05], [0.1, f64::INFINITY]];
                let bounded = draws.pick(&[0, 0, outputs]);
                let bounds = &draws.many(bounded, |it| it.pick(&ranges));
                let direction = draws.pick(&[0, 0, 1, -1]);
                let cuts =
                    Cuts { cells, count, first_goes_right, total: &total, bounds, direction };
                let run = |scan: &dyn Fn(&mut [f64]) -> f64| {
                    let mut scores = vec![f64::NAN; count.next_multiple_of(SCAN_WIDTH)];
                    let best = scan(&mut scores);
                    scores.truncate(count);
                    scores.push(best);
                    scores
                };
                let expected = run(&|scores| scan_plainly(&scorer, &cuts, scores));
                let first = run(&|scores| scan(simd::level(), &scorer, &cuts, scores));
                for (found, expected) in first.iter().zip(expected) {
                    let is_close = *found == expected || (found / expected - 1.0).abs() < 1e-10;
                    assert!(is_close, "{found} for {expected}: {outputs} outputs, {settings}");
                }
                for (name, level) in simd::levels() {
                    assert_eq!(run(&|scores| scan(level, &scorer, &cuts, scores)), first, "{name}");
                }
            }
        }
    }
}

/// The Newton step, then the score, of a node with these lanes.
fn solved(shape: Shape, lanes: &[f32], settings: &str) -> Vec<f64> {
    let mut lanes = lanes.to_vec();
    lanes.resize(shape.lanes(), 0.0);
    let scale = scale_for(std::slice::from_ref(&lanes));
    let (scorer, sums) = (scorer(shape, &scale, settings), quantised(&scale, &lanes));
    let score = if scorer.fills(&sums, 1) { scorer.score(&sums, &[]) } else { 0.0 };
    scorer.step(&sums, &[]).into_iter().chain([score]).collect()
}

#[test]
fn example_1_a_regularised_node() {
    for (settings, expected) in [
        ("reg_alpha=5", [-1.423313, 3.302086]),
        ("reg_lambda=8", [-0.760125, 5.564112]),
        ("reg_alpha=5 reg_lambda=8", [-0.240914, 0.558920]),
        ("reg_alpha=10", [0.0, 0.0]),
        ("min_child_weight=3.2", [0.0, 0.0]),
    ] {
        assert_near(
            &solved(Shape::new(1, Curvature::Diagonal), &[7.32, 1.63], settings),
            &expected,
        );
    }
}

#[test]
fn example_2_vector_leaves() {
    let mut full = [
        [3.3, 5.0, 7.0, 8.0, -0.5],
        [0.0, 4.3, 1.0, 5.0, -0.33],
        [0.0, 0.0, 8.3, 4.0, 9.0],
        [0.0, 0.0, 0.0, 9.3, -1.0],
    ];
    let mut found = [0.0; 5];
    found[4] = solve_symmetric(full.as_flattened_mut(), &mut found[..4]);
    assert_near(&found, &[0.960758, 0.416257, 0.986319, -1.582002, 9.841132]);
    let lanes = [0.5, 3.0, 0.33, 4.0, -9.0, 8.0, 1.0, 9.0];
    let diagonal = |settings| solved(Shape::new(4, Curvature::Diagonal), &lanes, settings);
    assert_near(
        &diagonal("reg_lambda=0.3"),
        &[-0.151515, -0.076744, 1.084337, -0.107527, 9.967646],
    );
    // The original ignores L1 here.
    assert_near(&diagonal("reg_alpha=1"), &[0.0, 0.0, 1.0, 0.0, 8.0]);
}

#[test]
fn a_singular_hessian_gives_a_finite_step() {
    // One row of the first of three equally likely classes.
    let coupling = 1.0 / 9.0;
    let lanes = [-2.0 / 3.0, coupling, 1.0 / 3.0, coupling, 1.0 / 3.0, coupling];
    assert_near(&solved(Shape::new(3, Curvature::Full), &lanes, ""), &[3.0, 0.0, 0.0, 2.0]);
}

/// The best split of the first `rows` rows, with its two leaf values and its gain.
fn best_split(
    column: Column<'static>,
    derivatives: &[[f32; 2]],
    rows: usize,
    settings: &str,
) -> Option<(Split, [f64; 3])> {
    let problem = problem(REGRESSION.0, table(vec![column]), vec![vec![0.0; derivatives.len()]]);
    let (binned, shape) = (binned(&problem, ""), Shape::new(1, Curvature::Diagonal));
    let given = Given::new(&binned, shape, derivatives.iter().map(|it| it.to_vec()).collect());
    let (histogram, sums) = given.sum(simd::level(), |_| true, |row| row < rows, None);
    let (layout, scorer) = (&*binned.layout, &scorer(shape, &given.scale, settings));
    let features: Vec<usize> = (0..layout.features.len()).collect();
    let best = Searcher {
        level: simd::level(),
        layout,
        scorer,
        constraints: &Constraints::default(),
        random_cuts: None,
        shares_work: true,
    }
    .search(&[Summed { histogram: &histogram, sums: &sums, bounds: &[] }], &features)
    .pop()?;
    let [left, right] = best.children.each_ref().map(|sums| scorer.step(sums, &[])[0]);
    Some((layout.features[best.test.feature].split(&best.test), [left, right, best.gain?]))
}

#[test]
fn example_3_a_number_is_cut_between_its_values() {
    let (values, penalties) = (|| column(vec![0.3, 0.52]), "reg_alpha=0.1 reg_lambda=1");
    let (split, numbers) = best_split(values(), &[[1.2, 0.2], [-0.3, 0.19]], 2, penalties).unwrap();
    assert_eq!(split.rule, Rule::AtMost(Threshold::Float(0.3f64.midpoint(0.52))));
    assert_near(&numbers, &[-0.916667, 0.168067, 0.581515]);
    // The original offers a split with an empty side.
    assert_eq!(best_split(values(), &[[4.0, 0.13], [0.0, 0.0]], 1, penalties), None);
}

#[test]
fn example_4_missing_values_are_parted_from_all_others() {
    let derivatives = [[1.2, 0.2], [0.2, 0.12], [-0.5, 0.07]];
    let (split, numbers) =
        best_split(column(vec![0.3, 0.52, f64::NAN]), &derivatives, 3, "reg_lambda=2").unwrap();
    assert_eq!(
        (split.rule, split.missing_left),
        (Rule::AtMost(Threshold::Float(f64::INFINITY)), false)
    );
    assert_near(&numbers, &[-0.603448, 0.241546, 0.626688]);
}

#[test]
fn example_5_one_tag_against_the_rest() {
    let tags = Column::LevelSets(LevelSets::new([vec![1, 2], vec![2], vec![]], 3));
    let derivatives = [[0.2, 0.12], [1.2, 0.2], [-0.5, 0.07]];
    let (split, numbers) = best_split(tags, &derivatives, 3, "reg_alpha=0.1 reg_lambda=1").unwrap();
    assert_eq!(split.rule, Rule::Levels(vec![2]));
    assert_near(&numbers, &[-0.984848, 0.373832, 0.969404]);
}
