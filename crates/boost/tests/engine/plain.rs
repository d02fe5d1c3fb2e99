//! A slow trainer in plain floats, for columns of small whole numbers. It tries every split.

use std::ops::Range;

use ndarray::Array2;
use sapwood_boost::{GrowPolicy, Multiclass, Params, Problem};
use sapwood_core::Task;

use crate::support::{Columns, derivatives};

/// (feature, the largest value that goes left, whether missing values go left).
type Cut = (usize, f64, bool);

/// A count of rows, a gradient, then a Hessian by row and column.
type Sums = Vec<f64>;

struct Leaf {
    rows: Vec<usize>,
    value: Vec<f64>,
    depth: u32,
}

struct Tree {
    outputs: Range<usize>,
    leaves: Vec<Leaf>,
    layers: u32,
    is_open: bool,
}

struct Plain<'a> {
    columns: &'a Columns,
    params: &'a Params,
    cuts: Vec<Cut>,
    /// The outputs of one tree.
    width: usize,
}

/// The raw scores of the training rows, whose features are `columns`. `params` must name the
/// policy and the depth.
pub fn scores(problem: &Problem<'_>, columns: &Columns, params: &Params) -> Array2<f64> {
    let (labels, rows) = (&problem.training.labels, columns[0].len());
    let total: f64 = (0..rows).map(|row| labels.weight(row)).sum();
    let weights: Vec<f64> = (0..rows).map(|row| labels.weight(row) * rows as f64 / total).collect();
    let bias = best_constant(problem, &weights);
    let outputs = bias.len();
    let width = if params.multiclass() == Multiclass::PerClass { 1 } else { outputs };
    let plain = Plain { columns, params, cuts: all_cuts(columns), width };

    let mut finished = Array2::from_shape_fn((rows, outputs), |(_, output)| bias[output]);
    for _ in 0..params.n_estimators.unwrap() {
        let open = |first| Tree {
            outputs: first..first + width,
            leaves: vec![Leaf { rows: (0..rows).collect(), value: vec![0.0; width], depth: 0 }],
            layers: 0,
            is_open: true,
        };
        let mut trees: Vec<Tree> = (0..outputs).step_by(width).map(open).collect();
        let mut current = finished.clone();
        while trees.iter().any(|tree| tree.is_open) {
            let seen = if params.layer_by_layer() { &current } else { &finished };
            for tree in trees.iter_mut().filter(|tree| tree.is_open) {
                let of_row = |row| plain.of_row(problem, seen, &tree.outputs, row, weights[row]);
                let by_row: Vec<Sums> = (0..rows).map(of_row).collect();
                plain.grow_layer(tree, &by_row);
            }
            current = finished.clone();
            for tree in &trees {
                for (leaf, &row) in
                    tree.leaves.iter().flat_map(|it| std::iter::repeat(it).zip(&it.rows))
                {
                    for (output, value) in tree.outputs.clone().zip(&leaf.value) {
                        current[[row, output]] += params.learning_rate() * value;
                    }
                }
            }
        }
        finished = current;
    }
    finished
}

fn best_constant(problem: &Problem<'_>, weights: &[f64]) -> Vec<f64> {
    let targets = &problem.training.labels.targets;
    let mean = |targets: &[f64], of: &dyn Fn(f64) -> f64| {
        targets.iter().zip(weights).map(|(&y, w)| of(y) * w).sum::<f64>() / weights.len() as f64
    };
    let means = targets.iter().map(|targets| mean(targets, &|y| y));
    match problem.task {
        Task::Regression => means.collect(),
        Task::Classification { classes: classes @ 3.. } => (0..classes)
            .map(|class| {
                (mean(&targets[0], &|y| f64::from(y == class as f64)) * classes as f64).ln()
            })
            .collect(),
        _ => means.map(|p| (p / (1.0 - p)).ln()).collect(),
    }
}

fn all_cuts(columns: &Columns) -> Vec<Cut> {
    let mut cuts = Vec::new();
    for (feature, column) in columns.iter().enumerate() {
        let highest = column.iter().copied().fold(0.0, f64::max) as u32;
        for missing_left in [false, true] {
            cuts.extend((0..=highest).map(|value| (feature, f64::from(value), missing_left)));
        }
    }
    cuts
}

/// The first item whose merit no other beats by more than rounding.
fn first_best<T>(items: impl Iterator<Item = (T, f64)>) -> Option<(T, f64)> {
    items.reduce(|best, it| if it.1 > best.1 + 1e-10 * best.1.abs() { it } else { best })
}

impl Plain<'_> {
    fn of_row(
        &self,
        problem: &Problem<'_>,
        scores: &Array2<f64>,
        outputs: &Range<usize>,
        row: usize,
        weight: f64,
    ) -> Sums {
        let targets: Vec<f64> = problem.training.labels.targets.iter().map(|it| it[row]).collect();
        let (gradient, hessian) = derivatives(problem.task, &scores.row(row).to_vec(), &targets);
        let factor = |diagonal: bool| match (self.params.multiclass(), problem.task) {
            (Multiclass::PerClass, Task::Classification { classes: classes @ 3.. }) => {
                classes as f64 / (classes - 1) as f64
            }
            (strategy, _) => f64::from(diagonal || strategy == Multiclass::Full),
        };
        let mut sums = vec![1.0];
        sums.extend(outputs.clone().map(|k| weight * gradient[k]));
        for j in outputs.clone() {
            sums.extend(outputs.clone().map(|k| weight * factor(j == k) * hessian[j][k]));
        }
        sums
    }

    fn sum<'s>(&self, parts: impl Iterator<Item = &'s Sums>) -> Sums {
        let mut total = vec![0.0; 1 + self.width * (self.width + 1)];
        parts.for_each(|part| total.iter_mut().zip(part).for_each(|(sum, it)| *sum += it));
        total
    }

    fn is_heavy(&self, sums: &Sums) -> bool {
        let trace: f64 = sums[1 + self.width..].iter().step_by(self.width + 1).sum();
        trace > 0.0 && trace >= self.params.min_child_weight()
    }

    /// The Newton step and its score, by Gauss-Jordan elimination.
    fn solve(&self, sums: &Sums) -> (Vec<f64>, f64) {
        let (size, (gradient, hessian)) = (self.width, sums[1..].split_at(self.width));
        let shrink = |g: &f64| (g.abs() - self.params.reg_alpha()).max(0.0) * g.signum();
        let mut matrix: Columns = hessian.chunks(size).map(<[f64]>::to_vec).collect();
        for (k, row) in matrix.iter_mut().enumerate() {
            row[k] += self.params.reg_lambda();
            row.push(-shrink(&gradient[k]));
        }
        for pivot in 0..size {
            let source: Vec<f64> =
                matrix[pivot].iter().map(|it| it / matrix[pivot][pivot]).collect();
            for row in &mut matrix {
                let factor = row[pivot];
                row.iter_mut().zip(&source).for_each(|(to, from)| *to -= factor * from);
            }
            matrix[pivot] = source;
        }
        let step: Vec<f64> = matrix.iter().map(|row| row[size]).collect();
        let score = gradient.iter().zip(&step).map(|(g, w)| -shrink(g) * w).sum();
        (step, score)
    }

    fn goes_left((_, last, missing_left): Cut, value: f64) -> bool {
        if value.is_nan() { missing_left } else { value <= last }
    }

    /// The gain of each cut, unless it leaves a child too small.
    fn gains(&self, leaf: &Leaf, by_row: &[Sums]) -> Vec<Option<f64>> {
        let parent = self.solve(&self.sum(leaf.rows.iter().map(|&row| &by_row[row]))).1;
        let by_value = |column: &Vec<f64>| {
            let mut rows = leaf.rows.clone();
            rows.sort_by_key(|&row| column[row].to_bits());
            rows.chunk_by(|&a, &b| column[a].to_bits() == column[b].to_bits())
                .map(|rows| (column[rows[0]], self.sum(rows.iter().map(|&row| &by_row[row]))))
                .collect::<Vec<_>>()
        };
        let by_value: Vec<_> = self.columns.iter().map(by_value).collect();
        let gain = |&cut: &Cut| {
            let score = |left: bool| {
                let side = by_value[cut.0].iter().filter(|it| Self::goes_left(cut, it.0) == left);
                let sums = self.sum(side.map(|it| &it.1));
                let has_rows = sums[0] >= f64::from(self.params.min_child_samples().max(1));
                (has_rows && self.is_heavy(&sums)).then(|| self.solve(&sums).1)
            };
            let children = score(true)? + score(false)?;
            (leaf.depth < self.params.max_depth()).then_some(children - parent)
        };
        self.cuts.iter().map(gain).collect()
    }

    /// For each leaf, the position of the cut that splits it.
    fn choose(&self, gains: &[Vec<Option<f64>>]) -> Vec<Option<usize>> {
        let least = self.params.min_split_gain();
        let best_for = |leaves: &[Vec<Option<f64>>]| {
            let fitting = |cut: usize| leaves.iter().filter_map(move |gains| gains[cut]);
            let cuts = (0..self.cuts.len()).filter(|&cut| fitting(cut).count() > 0);
            first_best(cuts.map(|cut| (cut, fitting(cut).sum())))
                .filter(|&(cut, gain)| gain > least * fitting(cut).count() as f64)
        };
        let room = match self.params.grow_policy() {
            GrowPolicy::Oblivious => return vec![best_for(gains).map(|it| it.0); gains.len()],
            GrowPolicy::Leafwise => 1,
            GrowPolicy::Depthwise => self.max_leaves() - gains.len(),
        };
        let mut bests: Vec<(usize, (usize, f64))> = gains
            .chunks(1)
            .enumerate()
            .filter_map(|(leaf, it)| Some((leaf, best_for(it)?)))
            .collect();
        bests.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
        let mut chosen = vec![None; gains.len()];
        bests.into_iter().take(room).for_each(|(leaf, (cut, _))| chosen[leaf] = Some(cut));
        chosen
    }

    fn max_leaves(&self) -> usize {
        self.params.max_leaves.map_or(usize::MAX, |leaves| leaves as usize)
    }

    fn grow_layer(&self, tree: &mut Tree, by_row: &[Sums]) {
        let gains: Vec<_> = tree.leaves.iter().map(|leaf| self.gains(leaf, by_row)).collect();
        let chosen = self.choose(&gains);
        let splits = chosen.iter().any(Option::is_some);
        tree.layers += u32::from(splits);
        let layered = self.params.layer_by_layer();
        let stepped = |before: &[f64], rows: &[usize]| -> Vec<f64> {
            let sums = self.sum(rows.iter().map(|&row| &by_row[row]));
            let step =
                if self.is_heavy(&sums) { self.solve(&sums).0 } else { vec![0.0; self.width] };
            before.iter().zip(step).map(|(value, step)| f64::from(layered) * value + step).collect()
        };
        let mut children = Vec::new();
        for ((leaf, cut), gains) in
            std::mem::take(&mut tree.leaves).into_iter().zip(chosen).zip(gains)
        {
            // A tree without a split keeps its root's step, unless that is next to nothing.
            let is_shift =
                || stepped(&leaf.value, &leaf.rows).iter().any(|it: &f64| it.abs() > 1e-3);
            let steps_unsplit = if tree.layers > 0 { layered } else { is_shift() };
            let kept: Vec<f64> =
                if steps_unsplit { stepped(&leaf.value, &leaf.rows) } else { leaf.value.clone() };
            let Some(index) = cut else {
                tree.leaves.push(Leaf { value: kept, ..leaf });
                continue;
            };
            let cut = self.cuts[index];
            let is_left = |row: &&usize| Self::goes_left(cut, self.columns[cut.0][**row]);
            for rows in <[Vec<usize>; 2]>::from(leaf.rows.iter().partition(is_left)) {
                let value = gains[index].map_or(kept.clone(), |_| stepped(&leaf.value, &rows));
                children.push(Leaf { rows, value, depth: leaf.depth + 1 });
            }
        }
        tree.leaves.append(&mut children);
        let has_layers = self.params.grow_policy() != GrowPolicy::Leafwise;
        let is_deep = has_layers && tree.layers == self.params.max_depth();
        tree.is_open = splits && !is_deep && tree.leaves.len() < self.max_leaves();
    }
}
