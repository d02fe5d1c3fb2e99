//! Metrics of order against brute force.

use sapwood_core::Labels;
use sapwood_core::metric::Metric;

use crate::joint::{as_column, dcg, ideal_dcg, queries, ranked, survivors};
use crate::{assert_close, uniform, whole};

/// The mean of `metric` of the ranked relevances of each group that has a relevant row.
fn mean_over_groups(labels: &Labels<'_>, scores: &[f64], metric: impl Fn(&[f64]) -> f64) -> f64 {
    let (mut total, mut weights) = (0.0, 0.0);
    for rows in ranked(labels, scores) {
        let relevance: Vec<f64> = rows.iter().map(|&row| labels.targets[0][row]).collect();
        if relevance.iter().any(|&it| it > 0.0) {
            let weight =
                rows.iter().map(|&row| labels.weight(row)).sum::<f64>() / rows.len() as f64;
            (total, weights) = (total + weight * metric(&relevance), weights + weight);
        }
    }
    total / weights
}

#[test]
fn ndcg_and_map_follow_their_definitions() {
    let (labels, scores) = (
        Labels { weights: Some(whole(1, 900, 4).into()), ..queries(900) },
        uniform(2, 900, -1.0, 1.0),
    );
    for top in [1, 3, 10, 1000] {
        let ndcg = |relevance: &[f64]| dcg(relevance, top) / ideal_dcg(relevance, top);
        let precision = |relevance: &[f64]| {
            let hits = |end: usize| relevance[..end].iter().filter(|&&it| it > 0.0).count() as f64;
            let ranks = (1..=top.min(relevance.len())).filter(|&rank| relevance[rank - 1] > 0.0);
            ranks.map(|rank| hits(rank) / rank as f64).sum::<f64>()
                / hits(relevance.len()).min(top as f64)
        };
        let found = |metric: Metric| metric.evaluate(as_column(&scores), &labels);
        assert_close(found(Metric::Ndcg(top)), mean_over_groups(&labels, &scores, ndcg), top);
        assert_close(found(Metric::Map(top)), mean_over_groups(&labels, &scores, precision), top);
    }
}

#[test]
fn tied_scores_earn_nothing_from_the_order_of_rows() {
    let orders = [[0.0, 1.0, 3.0], [1.0, 3.0, 0.0], [3.0, 0.0, 1.0]];
    let average = orders.iter().map(|it| dcg(it, 2) / ideal_dcg(it, 2)).sum::<f64>() / 3.0;
    for relevance in orders {
        let found =
            |metric: Metric| metric.evaluate(as_column(&[0.0; 3]), &Labels::new(&relevance[..]));
        assert_close(found(Metric::Ndcg(2)), average, relevance);
        assert_close(found(Metric::Map(2)), 0.25, relevance);
    }
}

#[test]
fn concordance_counts_every_comparable_pair() {
    let labels = survivors(200);
    let (times, events) = (&labels.targets[0], &labels.targets[1]);
    for hazards in [whole(7, 200, 5), uniform(7, 200, 0.0, 1.0)] {
        let (mut agreeing, mut comparable) = (0.0, 0.0);
        for (a, b) in (0..200).flat_map(|a| (0..200).map(move |b| (a, b))) {
            if events[a] == 1.0 && (times[b] > times[a] || times[b] == times[a] && events[b] == 0.0)
            {
                let weight = labels.weight(a) * labels.weight(b);
                let share =
                    f64::from(hazards[a] > hazards[b]) + f64::from(hazards[a] == hazards[b]) / 2.0;
                (agreeing, comparable) = (agreeing + weight * share, comparable + weight);
            }
        }
        assert_close(
            Metric::Concordance.evaluate(as_column(&hazards), &labels),
            agreeing / comparable,
            (),
        );
    }
}
