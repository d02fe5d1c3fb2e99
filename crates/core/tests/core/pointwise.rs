use fearless_simd::dispatch;
use ndarray::Array2;
use sapwood_core::loss::{Curvature, Loss};
use sapwood_core::tile::{TILE_ROWS, Tile};
use sapwood_core::{Labels, Link, simd};

use crate::{assert_close, slope, uniform, whole};

const SPREADS: [f64; 3] = [0.4, 1.0, 2.5];

/// A tile of rows with their derivatives.
struct Case {
    loss: Loss,
    targets: Vec<f64>,
    scores: Vec<Tile>,
    gradients: Vec<Tile>,
    hessians: Vec<Tile>,
}

impl Case {
    /// Also checks that every vector level gives the same bits.
    fn new(loss: Loss, outputs: usize, curvature: Curvature) -> Self {
        let tile = |values: &[f64]| Tile::try_from(values).unwrap();
        let targets = match loss {
            Loss::Softmax => whole(9, TILE_ROWS, outputs as u32),
            Loss::Logistic => whole(9, TILE_ROWS, 5).iter().map(|it| it / 4.0).collect(),
            Loss::Tweedie(..2.0) => whole(9, TILE_ROWS, 5),
            _ => uniform(9, TILE_ROWS, 0.1, 4.0),
        };
        let scores: Vec<Tile> =
            (0..outputs as u64).map(|seed| tile(&uniform(seed, TILE_ROWS, -3.0, 3.0))).collect();
        let columns = [tile(&targets)];
        let mut results = simd::levels().into_iter().map(|(_, level)| {
            let mut gradients = scores.clone();
            let mut hessians = vec![[0.0; TILE_ROWS]; curvature.entries(outputs)];
            dispatch!(level, _ => {
                loss.differentiate(curvature, &SPREADS, 1.0, &columns, &mut gradients, &mut hessians)
            });
            (gradients, hessians)
        });
        let first = results.next().unwrap();
        assert!(results.all(|other| other == first), "{loss:?}");
        Self { loss, targets, scores, gradients: first.0, hessians: first.1 }
    }

    fn scores(&self, row: usize) -> Vec<f64> {
        self.scores.iter().map(|tile| tile[row]).collect()
    }

    /// One row's loss, as the metric of the same name gives it.
    fn value(&self, row: usize, scores: &[f64]) -> f64 {
        let mut predictions = scores.to_vec();
        if self.loss.link() != Link::Sorted {
            self.loss.link().apply_to_rows(&mut predictions, scores.len());
        }
        let predictions = Array2::from_shape_vec((1, scores.len()), predictions).unwrap();
        let value =
            self.loss.metric().evaluate(predictions.view(), &Labels::new(vec![self.targets[row]]));
        match self.loss {
            Loss::SquaredError => value * value / 2.0,
            Loss::Tweedie(_) => value / 2.0,
            _ => value,
        }
    }

    fn slope(&self, row: usize, scores: &[f64], output: usize) -> f64 {
        slope(|scores| self.value(row, scores), scores, output)
    }
}

#[test]
fn smooth_losses_have_the_derivatives_of_their_metrics() {
    let scalar =
        [Loss::SquaredError, Loss::Logistic].into_iter().chain([1.0, 1.3, 2.0].map(Loss::Tweedie));
    for (loss, outputs) in scalar.map(|loss| (loss, 1)).chain([(Loss::Softmax, 4)]) {
        let case = Case::new(loss, outputs, Curvature::Diagonal);
        for row in 0..TILE_ROWS {
            let scores = case.scores(row);
            for (k, (gradients, hessians)) in case.gradients.iter().zip(&case.hessians).enumerate()
            {
                assert_close(gradients[row], case.slope(row, &scores, k), &case.loss);
                let expected = slope(|scores| case.slope(row, scores, k), &scores, k);
                assert_close(hessians[row], expected, &case.loss);
            }
        }
    }
}

#[test]
fn couplings_are_the_mixed_derivatives_negated() {
    let case = Case::new(Loss::Softmax, 4, Curvature::Full);
    assert_eq!(case.gradients, Case::new(Loss::Softmax, 4, Curvature::Diagonal).gradients);
    let pairs = (0..4).flat_map(|j| (j + 1..4).map(move |k| (j, k)));
    for ((j, k), couplings) in pairs.zip(&case.hessians) {
        for (row, coupling) in couplings.iter().enumerate() {
            let expected = slope(|scores| case.slope(row, scores, j), &case.scores(row), k);
            assert_close(-coupling, expected, &case.loss);
        }
    }
}

#[test]
fn losses_with_straight_stretches_have_their_slopes_times_one_factor() {
    let losses = [
        (Loss::Absolute, 1),
        (Loss::Huber(0.1), 1),
        (Loss::Huber(1.5), 1),
        (Loss::Quantile(vec![0.8]), 1),
        (Loss::Quantile(vec![0.05, 0.5, 0.9]), 3),
    ];
    for (loss, outputs) in losses {
        let case = Case::new(loss, outputs, Curvature::Diagonal);
        for (output, (gradients, hessians)) in case.gradients.iter().zip(&case.hessians).enumerate()
        {
            let factor = |row: usize| gradients[row] / case.slope(row, &case.scores(row), output);
            assert!(factor(0) > 0.0);
            for row in 0..TILE_ROWS {
                assert_close(factor(row), factor(0), &case.loss);
                if case.loss.has_quantile_leaves() {
                    assert!(hessians[row] >= 0.2);
                    continue;
                }
                // A lone row's step reaches its target, and passes it by at most the spread.
                let residual = case.targets[row] - case.scores[output][row];
                let beyond = (-gradients[row] / hessians[row] - residual) * residual.signum();
                assert!((-1e-9..SPREADS[output] + 1e-9).contains(&beyond), "{:?}", case.loss);
            }
        }
    }
}

#[test]
fn the_sorted_link_sorts_each_row() {
    for (rows, outputs) in [(1, 5), (37, 2), (37, 7)] {
        let mut scores = whole(1, rows * outputs, 9);
        let mut expected = scores.clone();
        expected.chunks_mut(outputs).for_each(|row| row.sort_by(f64::total_cmp));
        Link::Sorted.apply_to_rows(&mut scores, outputs);
        assert_eq!(scores, expected);
    }
}
