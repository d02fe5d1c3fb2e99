//! LambdaMART and the pairwise loss: a logistic loss on pairs of rows with different relevance.

use fearless_simd::{dispatch, f32x8, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView1;

use crate::math::{exp_single, ln};
use crate::metric::{discount, gain, ideal_gain};
use crate::{Groups, simd, threads};

/// A pair counts only if one of its rows is ranked this high, so a group costs linear time.
const TOP_RANKS: usize = 32;
const LANES: usize = 8;
/// Groups are handed to threads in runs of about this many rows.
const TASK_ROWS: usize = 2048;

#[derive(Debug)]
pub(super) struct Ranking {
    groups: Groups,
    /// For each of the groups' rows in turn: its share of the ideal gain, or else its relevance's
    /// place within its group.
    worth: Vec<f32>,
    /// By rank, with padding; `None` leaves ranks out of a pair's weight.
    discounts: Option<Vec<f32>>,
}

/// One group's rows by descending score, padded with rows that pair with nothing.
#[derive(Default)]
struct Ranked {
    order: Vec<(f64, u32)>,
    scores: Vec<f32>,
    strengths: Vec<f32>,
    worth: Vec<f32>,
    gradients: Vec<f32>,
    hessians: Vec<f32>,
}

impl Ranking {
    pub fn new(groups: Groups, relevance: &[f64], by_ndcg: bool) -> Self {
        let mut worth = Vec::with_capacity(groups.rows().len());
        for rows in groups.iter() {
            let values = rows.iter().map(|&row| relevance[row as usize]);
            if by_ndcg {
                let ideal = ideal_gain(values.clone(), TOP_RANKS).max(f64::MIN_POSITIVE);
                worth.extend(values.map(|value| (gain(value) / ideal) as f32));
            } else {
                let mut sorted: Vec<f64> = values.clone().collect();
                sorted.sort_unstable_by(f64::total_cmp);
                worth.extend(values.map(|value| sorted.partition_point(|&it| it < value) as f32));
            }
        }
        let longest = groups.iter().map(<[u32]>::len).max().unwrap_or(0);
        let discounts =
            by_ndcg.then(|| (0..longest + LANES).map(|rank| discount(rank) as f32).collect());
        Self { groups, worth, discounts }
    }

    /// Each row's gradient and Hessian.
    pub fn derivatives(&self, scores: ArrayView1<'_, f64>) -> (Vec<f64>, Vec<f64>) {
        let groups: Vec<_> = self.groups.spans().collect();
        let tasks = groups.chunk_by(|a, b| a.start / TASK_ROWS == b.start / TASK_ROWS);
        let parts = threads::map(tasks, |groups| {
            let (mut ranked, mut part) = (Ranked::default(), Vec::new());
            for span in groups {
                let rows = &self.groups.rows()[span.clone()];
                ranked
                    .load(rows.iter().map(|&row| scores[row as usize]), &self.worth[span.clone()]);
                let discounts = self.discounts.as_deref();
                let factor =
                    dispatch!(simd::level(), simd => add_pairs(simd, &mut ranked, discounts));
                let derivatives = ranked.gradients.iter().zip(&ranked.hessians);
                part.extend(ranked.order.iter().zip(derivatives).map(
                    |(&(_, position), (g, h))| (rows[position as usize], factor * g, factor * h),
                ));
            }
            part
        });
        let (mut gradients, mut hessians) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        for &(row, gradient, hessian) in parts.iter().flatten() {
            (gradients[row as usize], hessians[row as usize]) = (gradient.into(), hessian.into());
        }
        (gradients, hessians)
    }
}

impl Ranked {
    fn load(&mut self, scores: impl Iterator<Item = f64>, worth: &[f32]) {
        self.order.clear();
        self.order.extend(scores.zip(0..));
        // Equal scores rank the less relevant row first, whatever order the rows came in.
        self.order.sort_unstable_by(|a, b| {
            let by_worth =
                || worth[a.1 as usize].total_cmp(&worth[b.1 as usize]).then(a.1.cmp(&b.1));
            b.0.total_cmp(&a.0).then_with(by_worth)
        });
        let (padded, top) = (worth.len() + LANES, self.order[0].0);
        for column in [&mut self.scores, &mut self.worth, &mut self.gradients, &mut self.hessians] {
            column.clear();
        }
        self.scores.extend(self.order.iter().map(|&(score, _)| (score - top) as f32));
        self.worth.extend(self.order.iter().map(|&(_, position)| worth[position as usize]));
        self.worth.resize(padded, f32::NAN);
        for column in
            [&mut self.scores, &mut self.strengths, &mut self.gradients, &mut self.hessians]
        {
            column.resize(padded, 0.0);
        }
    }
}

/// Adds up the derivatives of a group's pairs, and returns the factor that keeps a group with
/// many pairs from drowning the others.
#[simd]
fn add_pairs<S: Simd>(simd: S, ranked: &mut Ranked, discounts: Option<&[f32]>) -> f32 {
    let Ranked { order, scores, strengths, worth, gradients, hessians } = ranked;
    for (strength, &score) in strengths.iter_mut().zip(&*scores) {
        *strength = exp_single(score);
    }
    let load =
        |values: &[f32], start: usize| f32x8::from_slice(simd, &values[start..start + LANES]);
    // A fixed order of addition gives the same bits at every vector width.
    let sum = |vector: f32x8<S>| vector.to_array().iter().sum::<f32>();
    let zero = f32x8::splat(simd, 0.0);
    let is_spread = scores[order.len() - 1] < 0.0;
    let lanes = f32x8::from_fn(simd, |lane| lane as f32);
    let mut all_pulls = zero;
    for first in 0..TOP_RANKS.min(order.len() - 1) {
        let (mut gradient, mut hessian) = (zero, zero);
        for start in ((first + 1) / LANES * LANES..order.len()).step_by(LANES) {
            let lead = load(worth, start) - worth[first];
            let is_pair = lead.abs().simd_gt(0.0) & (lanes + start as f32).simd_gt(first as f32);
            let mut weight = match discounts {
                None => zero + 1.0,
                Some(discounts) => (lead * (load(discounts, start) - discounts[first])).abs(),
            };
            // Pairs that are nearly tied are the ones that a small step can reorder.
            if is_spread {
                weight /= (load(scores, start) - scores[first]).abs() + 0.01;
            }
            let weight = is_pair.select(weight, zero);
            let other = load(strengths, start);
            let other_wins = other / (other + strengths[first]);
            let pull = weight * (other_wins - lead.simd_gt(0.0).select(zero + 1.0, zero));
            let curvature = weight * other_wins * (zero + 1.0 - other_wins);
            (load(gradients, start) + pull).store_slice(&mut gradients[start..start + LANES]);
            (load(hessians, start) + curvature).store_slice(&mut hessians[start..start + LANES]);
            gradient -= pull;
            hessian += curvature;
            all_pulls += pull.abs();
        }
        gradients[first] += sum(gradient);
        hessians[first] += sum(hessian);
    }
    let pulls = 2.0 * f64::from(sum(all_pulls));
    if pulls > 1e-9 { (ln(1.0 + pulls) * std::f64::consts::LOG2_E / pulls) as f32 } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Key, Purpose};

    #[test]
    fn every_vector_level_gives_the_same_bits() {
        let key = Key::new(1, Purpose::RowSample);
        let discounts: Vec<f32> = (0..100).map(|rank| discount(rank) as f32).collect();
        for (rows, discounts) in (1..80).flat_map(|it| [(it, None), (it, Some(&discounts[..]))]) {
            let worth: Vec<f32> = (0..rows).map(|row| (key.bits(row) % 4) as f32).collect();
            let run = |level| {
                let mut ranked = Ranked::default();
                ranked.load((0..rows).map(|row| 9.0 * key.with(rows).uniform(row)), &worth);
                let factor = dispatch!(level, simd => add_pairs(simd, &mut ranked, discounts));
                (factor, ranked.gradients, ranked.hessians)
            };
            for (name, level) in simd::levels() {
                assert_eq!(run(level), run(simd::level()), "{name}, {rows} rows");
            }
        }
    }
}
