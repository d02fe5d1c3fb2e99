//! Metrics of the order that predictions put all rows in.

use super::means::Measured;
use crate::loss::survival;

/// The weight of the positive and of the negative rows that share a score.
type Tie = [f64; 2];

/// The mean of a metric of each output's ties, by descending score, over the outputs for which
/// it is defined.
pub(super) fn by_class(rows: Measured<'_>, metric: fn(&[Tie]) -> f64) -> f64 {
    let of_output = |output: usize| {
        let live = rows.labels.live_rows();
        let mut scored: Vec<(f64, u32)> =
            live.map(|row| (-rows.predictions[[row, output]], row as u32)).collect();
        radsort::sort_by_key(&mut scored, |row| row.0);
        let tie = |tied: &[(f64, u32)]| {
            let mut weights = [0.0; 2];
            for row in tied.iter().map(|&(_, row)| row as usize) {
                weights[usize::from(!rows.is_true(row, output))] += rows.labels.weight(row);
            }
            weights
        };
        metric(&scored.chunk_by(|a, b| a.0 == b.0).map(tie).collect::<Vec<_>>())
    };
    let mut values = crate::threads::map(0..rows.predictions.ncols(), of_output);
    values.retain(|value| !value.is_nan());
    values.iter().sum::<f64>() / values.len() as f64
}

pub(super) fn area_under_curve(ties: &[Tie]) -> f64 {
    let (mut area, mut positives, mut negatives) = (0.0, 0.0, 0.0);
    for [positive, negative] in ties {
        area += negative * (positives + positive / 2.0);
        positives += positive;
        negatives += negative;
    }
    area / (positives * negatives)
}

pub(super) fn average_precision(ties: &[Tie]) -> f64 {
    let (mut sum, mut positives, mut all) = (0.0, 0.0, 0.0);
    for [positive, negative] in ties {
        positives += positive;
        all += positive + negative;
        sum += positive * positives / all;
    }
    sum / positives
}

/// An event is comparable with every row that outlasted it, or was censored at its time.
pub(super) fn concordance(Measured { predictions, labels }: Measured<'_>) -> f64 {
    let mut rows: Vec<usize> = labels.live_rows().collect();
    let mut hazards: Vec<f64> = rows.iter().map(|&row| predictions[[row, 0]]).collect();
    radsort::sort(&mut hazards);
    let rank = |row: usize| hazards.partition_point(|&hazard| hazard < predictions[[row, 0]]);
    radsort::sort_by_key(&mut rows, |&row| (-survival(labels, row).0, survival(labels, row).1));

    // A Fenwick tree of the weight that has been passed, by the rank of its hazard.
    let mut passed = vec![0.0; rows.len() + 1];
    let below = |passed: &[f64], rank: usize| -> f64 {
        std::iter::successors(Some(rank), |&at| (at > 0).then(|| at & (at - 1)))
            .map(|at| passed[at])
            .sum()
    };
    let (mut agreeing, mut comparable) = (0.0, 0.0);
    for tied in rows.chunk_by(|&a, &b| survival(labels, a) == survival(labels, b)) {
        for &row in tied.iter().filter(|&&row| survival(labels, row).1) {
            let (lower, not_higher) = (below(&passed, rank(row)), below(&passed, rank(row) + 1));
            agreeing += labels.weight(row) * lower.midpoint(not_higher);
            comparable += labels.weight(row) * below(&passed, rows.len());
        }
        for &row in tied {
            let mut at = rank(row) + 1;
            while at < passed.len() {
                passed[at] += labels.weight(row);
                at += at & at.wrapping_neg();
            }
        }
    }
    agreeing / comparable
}
