//! The losses that compare rows with each other.

use ndarray::ArrayView2;
use sapwood_core::Labels;
use sapwood_core::loss::{JointLoss, Loss};
use sapwood_core::metric::Metric;
use sapwood_core::threads::Threads;

use crate::{assert_close, slope, uniform, whole};

pub fn as_column(values: &[f64]) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((values.len(), 1), values).unwrap()
}

/// Each row's gradient and Hessian.
fn derivatives(
    loss: &Loss,
    labels: &Labels<'_>,
    scores: &[f64],
    take_part: impl Fn(usize) -> bool,
) -> Vec<(f64, f64)> {
    let joint = JointLoss::new(loss, None, labels, take_part).unwrap();
    let found = joint.derivatives(as_column(scores)).unwrap();
    found.gradients.into_iter().zip(found.hessians).collect()
}

/// Times with many ties, events, and weights of which some are zero.
pub fn survivors(rows: usize) -> Labels<'static> {
    let times: Vec<f64> = whole(1, rows, 12).iter().map(|time| time + 1.0).collect();
    let targets = vec![times.into(), whole(2, rows, 2).into()];
    Labels { targets, weights: Some(whole(3, rows, 4).into()), ..Labels::default() }
}

/// Minus the partial log-likelihood, with Breslow's ties.
fn cox_loss(labels: &Labels<'_>, scores: &[f64]) -> f64 {
    let (times, events) = (&labels.targets[0], &labels.targets[1]);
    let of_row = |row: usize| {
        let at_risk = labels.live_rows().filter(|&other| times[other] >= times[row]);
        let hazard: f64 = at_risk.map(|other| labels.weight(other) * scores[other].exp()).sum();
        labels.weight(row) * events[row] * (hazard.ln() - scores[row])
    };
    labels.live_rows().map(of_row).sum()
}

#[test]
fn cox_has_the_derivatives_of_its_likelihood() {
    let (labels, scores) = (survivors(40), uniform(4, 40, -2.0, 2.0));
    let found = derivatives(&Loss::Cox, &labels, &scores, |_| true);
    for (row, (gradient, hessian)) in found.iter().enumerate() {
        let first = |scores: &[f64]| slope(|scores| cox_loss(&labels, scores), scores, row);
        assert_close(labels.weight(row) * gradient, first(&scores), row);
        assert_close(labels.weight(row) * hessian, slope(first, &scores, row), row);
    }

    let signed = (0..40).map(|row| labels.targets[0][row] * (2.0 * labels.targets[1][row] - 1.0));
    let in_one_column = Labels { targets: vec![signed.collect()], ..labels.clone() };
    assert_eq!(derivatives(&Loss::Cox, &in_one_column, &scores, |_| true), found);
}

#[test]
fn the_cox_metric_is_the_likelihood_per_event() {
    let (mut labels, scores) = (survivors(40), uniform(4, 40, -2.0, 2.0));
    let ratios: Vec<f64> = scores.iter().map(|score| score.exp()).collect();
    let found = Metric::CoxLoss.evaluate(as_column(&ratios), &labels);
    let total: f64 = labels.live_rows().map(|row| labels.weight(row)).sum();
    let mean = total / labels.live_rows().count() as f64;
    labels.weights = Some((0..40).map(|row| labels.weight(row) / mean).collect());
    let events: f64 = (0..40).map(|row| labels.weight(row) * labels.targets[1][row]).sum();
    assert_close(found, cox_loss(&labels, &scores) / events, "per event");
}

/// Interleaved groups of one row up to a hundred or so, with relevance from 0 to 3.
pub fn queries(rows: usize) -> Labels<'static> {
    let groups =
        uniform(5, rows, 0.0, 1.0).into_iter().map(|it| (it * it * rows as f64 / 8.0) as u32);
    Labels { groups: Some(groups.collect()), ..Labels::new(whole(6, rows, 4)) }
}

/// The rows of each group, by descending score, then ascending relevance.
pub fn ranked(labels: &Labels<'_>, scores: &[f64]) -> Vec<Vec<usize>> {
    let (groups, relevance) = (labels.groups.as_ref().unwrap(), &labels.targets[0]);
    let mut rows: Vec<usize> = labels.live_rows().collect();
    let key = |&row: &usize| (groups[row], -scores[row], relevance[row]);
    rows.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap());
    rows.chunk_by(|&a, &b| groups[a] == groups[b]).map(<[usize]>::to_vec).collect()
}

/// The discounted gain of the first `top` of these relevances.
pub fn dcg(relevance: &[f64], top: usize) -> f64 {
    relevance
        .iter()
        .take(top)
        .zip(2..)
        .map(|(it, rank)| (it.exp2() - 1.0) / f64::from(rank).log2())
        .sum()
}

pub fn ideal_dcg(relevance: &[f64], top: usize) -> f64 {
    let mut sorted = relevance.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    dcg(&sorted, top)
}

/// One group's derivatives, from rows in ranked order. Each pair's are finite differences of its
/// logistic loss, and LambdaMART's weight comes from really swapping the two rows.
fn plain_pairs(loss: &Loss, relevance: &[f64], scores: &[f64]) -> Vec<(f64, f64)> {
    const TOP: usize = 32;
    let (count, mut pulls) = (scores.len(), 0.0);
    let mut sums = vec![(0.0, 0.0); count];
    let pairs = (0..count.min(TOP)).flat_map(|a| (a + 1..count).map(move |b| (a, b)));
    for (a, b) in pairs.filter(|&(a, b)| relevance[a] != relevance[b]) {
        let mut swapped = relevance.to_vec();
        swapped.swap(a, b);
        let change =
            (dcg(&swapped, count) - dcg(relevance, count)).abs() / ideal_dcg(relevance, TOP);
        let gap = if scores[0] > scores[count - 1] { scores[a] - scores[b] + 0.01 } else { 1.0 };
        let weight = if *loss == Loss::LambdaMart { change } else { 1.0 } / gap;
        let sign = (relevance[a] - relevance[b]).signum();
        let pair_loss = |pair: &[f64]| weight * (sign * (pair[1] - pair[0])).exp().ln_1p();
        for (side, row) in [a, b].into_iter().enumerate() {
            let (first, pair) =
                (|pair: &[f64]| slope(pair_loss, pair, side), [scores[a], scores[b]]);
            sums[row] = (sums[row].0 + first(&pair), sums[row].1 + slope(first, &pair, side));
            pulls += first(&pair).abs();
        }
    }
    let factor = if pulls > 0.0 { (1.0 + pulls).log2() / pulls } else { 1.0 };
    sums.into_iter().map(|(gradient, hessian)| (factor * gradient, factor * hessian)).collect()
}

#[test]
fn ranking_sums_the_logistic_loss_of_its_pairs() {
    let labels = queries(800);
    for loss in [Loss::LambdaMart, Loss::Pairwise] {
        for scores in [vec![0.0; 800], whole(7, 800, 3), uniform(7, 800, -4.0, 4.0)] {
            let found = derivatives(&loss, &labels, &scores, |_| true);
            for rows in ranked(&labels, &scores) {
                let of = |values: &[f64]| rows.iter().map(|&row| values[row]).collect::<Vec<_>>();
                let expected = plain_pairs(&loss, &of(&labels.targets[0]), &of(&scores));
                for (&row, (gradient, hessian)) in rows.iter().zip(expected) {
                    assert_close(found[row].0, gradient, (&loss, row));
                    assert_close(found[row].1, hessian, (&loss, row));
                }
            }
        }
    }
}

#[test]
fn rows_that_take_no_part_are_as_good_as_absent() {
    let cases = [
        (Loss::Cox, survivors(9000)),
        (Loss::LambdaMart, queries(9000)),
        (Loss::Pairwise, queries(9000)),
    ];
    let (scores, take_part) = (uniform(8, 9000, -3.0, 3.0), |row: usize| !row.is_multiple_of(4));
    for (loss, labels) in cases {
        let found = Threads::Exactly(3).install(|| derivatives(&loss, &labels, &scores, take_part));
        let kept: Vec<f64> =
            (0..9000).filter(|&row| take_part(row)).map(|row| scores[row]).collect();
        let mut expected =
            derivatives(&loss, &labels.select(take_part), &kept, |_| true).into_iter();
        for (row, found) in found.into_iter().enumerate() {
            assert_eq!(found, if take_part(row) { expected.next().unwrap() } else { (0.0, 0.0) });
        }
    }
}
