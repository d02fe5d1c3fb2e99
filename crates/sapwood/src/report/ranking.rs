//! Whether the relevant rows of each group come first.

use ndarray::Array2;
use sapwood_core::metric::Metric;
use sapwood_core::{Groups, threads};
use sapwood_report::text::short_number;
use sapwood_report::{Axis, Block, Chart, Dot, Figure, Mark, Series, Swarm};

use super::regression::drawn_from;
use super::rows::Rows;
use super::statistics::{Distribution, Weighted, equal_parts, mean};

const DEEPEST: usize = 20;
const MOST_GRADES: usize = 8;

pub(super) fn blocks(rows: &Rows<'_>) -> Vec<Block> {
    // Equal scores share their ranks, which gives what a random order does on average.
    let (groups, random) = (Groups::new(rows.labels(), |_| true), Array2::zeros(rows.scores.dim()));
    let depth = groups.iter().map(<[u32]>::len).max().unwrap_or(1).min(DEEPEST);
    let against_chance = |x: &str, y: &str, curve: &dyn Fn(&Array2<f64>) -> Vec<f64>| {
        let [model, chance] = [&rows.scores, &random].map(|scores| {
            Vec::from_iter((1..).zip(curve(scores)).map(|(rank, value)| [f64::from(rank), value]))
        });
        Chart::new(Axis::whole(x), Axis::new(y)).with_all([
            Series::new(Mark::Markers, model).labelled("model"),
            Series::new(Mark::Reference, chance).labelled("random order"),
        ])
    };
    let ndcg = against_chance("Rows from the top, k", "NDCG@k", &|scores| {
        threads::map(1..=depth, |top| Metric::Ndcg(top).evaluate(scores.view(), rows.labels()))
    });
    let relevance = against_chance("Rank in the group", "Mean relevance", &|scores| {
        relevance_by_rank(rows, &groups, scores, depth)
    });
    vec![Block::Figures(vec![
        Figure::new("ndcg", "NDCG by depth", ndcg)
            .captioned("1 is the best possible order of the first k rows of every group."),
        Figure::new("relevance_by_rank", "Relevance by rank", relevance)
            .captioned("The mean over the groups that have a row at that rank."),
        scores_by_relevance(rows),
    ])]
}

fn relevance_by_rank(
    rows: &Rows<'_>,
    groups: &Groups,
    scores: &Array2<f64>,
    depth: usize,
) -> Vec<f64> {
    let relevance = &rows.labels().targets[0];
    let mut by_rank: Vec<Vec<Weighted>> = vec![Vec::new(); depth];
    for group in groups.iter() {
        let mut ranked: Vec<usize> = group.iter().map(|&row| row as usize).collect();
        let score = |row: &usize| scores[[*row, 0]];
        ranked.sort_by(|a, b| score(b).total_cmp(&score(a)));
        // Rows with equal scores share their ranks, so that row order earns nothing.
        let shared = ranked.chunk_by(|a, b| score(a) == score(b)).flat_map(|tied| {
            let level = tied.iter().map(|&row| relevance[row]).sum::<f64>() / tied.len() as f64;
            tied.iter().map(move |&row| [level, rows.weight(row)])
        });
        by_rank.iter_mut().zip(shared).for_each(|(values, value)| values.push(value));
    }
    by_rank.iter().map(|values| mean(values)).collect()
}

fn scores_by_relevance(rows: &Rows<'_>) -> Figure {
    let sample = rows.sample(2000);
    let grades: Vec<_> = sample.iter().map(|&row| [rows.labels().targets[0][row], 1.0]).collect();
    let distinct = Distribution::new(grades.clone()).distinct().count();
    let parts =
        equal_parts(&grades, if distinct <= MOST_GRADES { grades.len() } else { MOST_GRADES });
    let row = |part: &Vec<usize>| {
        let [low, high] = [part[0], part[part.len() - 1]].map(|at| short_number(grades[at][0]));
        let label =
            if low == high { format!("relevance {low}") } else { format!("{low} to {high}") };
        let dot = |&at: &usize| Dot { value: rows.scores[[sample[at], 0]], shade: Some(0.0) };
        (label, part.iter().map(dot).collect())
    };
    let swarm = Swarm {
        axis: Axis::new("Score"),
        rows: parts.iter().rev().map(row).collect(),
        has_key: false,
    };
    Figure::new("predictions", "Scores by relevance", swarm)
        .captioned(format!("Only the order within a group counts.{}", drawn_from(&sample, rows)))
}
