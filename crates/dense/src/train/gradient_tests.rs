//! The gradients against finite differences of the loss.

use sapwood_core::math::{exp, ln};

use super::*;
use crate::tests::{Problem, mixed_features};

const ROWS: usize = 24;

/// A row's loss, written apart from the derivatives that training uses.
fn row_loss(loss: &Loss, scores: &[f64], target: f64) -> f64 {
    match loss {
        Loss::SquaredError => (scores[0] - target).powi(2) / 2.0,
        Loss::Logistic => ln(1.0 + exp(scores[0])) - target * scores[0],
        Loss::Softmax => ln(scores.iter().map(|&it| exp(it)).sum()) - scores[target as usize],
        _ => unreachable!(),
    }
}

/// Every weight of the tables and layers, in the order of [`gradients`].
fn weights(network: &mut Network) -> Vec<&mut f32> {
    let layers = network.layers.iter_mut().flat_map(|layer| {
        let (stride, columns) = (layer.0.stride(), layer.0.columns);
        layer.0.padded_mut().chunks_exact_mut(stride).flat_map(move |row| &mut row[..columns])
    });
    network.inputs.iter_mut().flat_map(|input| &mut input.table).chain(layers).collect()
}

fn gradients(backward: &Backward) -> Vec<f32> {
    let layers = backward.layers.iter().flat_map(|it| (0..it.rows).flat_map(|row| it.row(row)));
    backward.tables.iter().flat_map(|table| &table.values).chain(layers).copied().collect()
}

#[test]
fn gradients_match_finite_differences() {
    for (loss, outputs, classes) in
        [(Loss::SquaredError, 1, 5), (Loss::Logistic, 1, 2), (Loss::Softmax, 3, 3)]
    {
        for (hidden, dropout) in [(vec![], 0.0), (vec![7, 18], 0.0), (vec![9, 5], 0.3)] {
            let key = Key::new(1, Purpose::Network);
            let column = |of: fn(usize) -> f64| (0..ROWS).map(of).collect();
            let labels = Labels {
                weights: Some(column(|row| 1.0 + (row % 3) as f64)),
                offsets: vec![column(|row| (row % 4) as f64 / 4.0)],
                ..Labels::new(Vec::from_iter((0..ROWS).map(|row| (row * 7 % classes) as f64)))
            };
            let problem = Problem::new(mixed_features(ROWS), labels, loss.clone(), outputs);
            let training = Training { rows: &problem.all, ..problem.training() };
            let settings = Settings { hidden, dropout, ..Settings::mlp(ROWS, 6) };
            let Trainer { mut network, mut goal, mut backward, encoded, .. } =
                Trainer::new(&training, &settings).unwrap();
            for (at, weight) in weights(&mut network).into_iter().enumerate() {
                *weight = key.uniform(at as u64) as f32 - 0.5;
            }
            let batch = encoded.batch(0..ROWS);
            backward.run(&network, &mut goal, batch, key);
            let expected = gradients(&backward);
            let mut mean_loss = |network: &Network| {
                backward.run(network, &mut goal, batch, key);
                let weighted = |row: usize| {
                    let offset = problem.labels.offsets[0][row];
                    let scores = network.scores_of(&backward.units, row).map(|it| it + offset);
                    let target = problem.labels.targets[0][row];
                    goal.weight(row as u32) * row_loss(&loss, &Vec::from_iter(scores), target)
                };
                (0..ROWS).map(weighted).sum::<f64>() / ROWS as f64 / network.scale[0].powi(2)
            };
            let mut kinks = 0;
            for (at, &expected) in expected.iter().enumerate() {
                const STEP: f32 = 1.0 / 1024.0;
                let own = *weights(&mut network)[at];
                let [up, down, centre] = [STEP, -STEP, 0.0].map(|step| {
                    *weights(&mut network)[at] = own + step;
                    mean_loss(&network) / f64::from(STEP)
                });
                let error = ((up - down) / 2.0 - f64::from(expected)).abs();
                // Where a unit crosses zero within the step, the two one-sided slopes differ.
                kinks += usize::from(error > 2e-4);
                assert!(error < 2e-4 + (up + down - 2.0 * centre).abs(), "{loss:?} weight {at}");
            }
            assert!(kinks * 20 < expected.len(), "{kinks} of {}", expected.len());
            assert!(expected.iter().filter(|it| it.abs() > 2e-3).count() * 5 > expected.len());
        }
    }
}
