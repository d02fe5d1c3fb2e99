//! Trains the tower by batches. Threads first find the gradients of fixed groups of cases, and then
//! each moves its own rows by them in the groups' order, so their number changes nothing.

use sapwood_core::{Cancel, Result, threads};

use super::backward::{Gradient, Objective};
use crate::draws::{Draw, Scatter, signed};
use crate::log::Case;
use crate::scorer::tower::{BIAS, BIAS_INPUT, ENCODER_ROWS, FIRST, GATES, Tower};
use crate::vector::{Vector, WIDTH, combine, ln, mean};
use crate::{Layout, Log, Sampler, Shape};

/// The cases that share their negatives.
const GROUP: usize = 32;
const LEAF_NEGATIVES: usize = 128;
const INNER_NEGATIVES: usize = 16;

// These were chosen on validation events of two sparse logs and a generated dense one.
/// The longest step of a node's vector, which starts at length 1.
const NODE_RATE: f32 = 0.15;
/// About one positive's squared gradient. It keeps a first faint gradient from making a long step.
const FIRST_SQUARE: f32 = 30.0;
/// A vector shrinks by this share of the length of each step, so rare items are not worn away.
const NODE_DECAY: f32 = 0.1;
const ENCODER_RATE: f32 = 0.007;
const ENCODER_DECAY: f32 = 3e-4;

/// Rows are moved in this many parts for each level, and as many for the encoder.
const PARTS: usize = 16;

/// A tower in training.
pub(super) struct Descent {
    pub shape: Shape,
    pub tower: Tower,
    /// For each node, the sum of its squared gradients (Adagrad).
    node_squares: Vec<f32>,
    /// For each row of the encoder, their fading mean (RMSProp).
    encoder_squares: Vec<f32>,
    groups_done: u64,
    seed: u64,
    repeats: bool,
}

impl Descent {
    /// Starts from a unit vector and a count for each leaf, with a query that is a plain mean.
    pub fn new(
        shape: Shape,
        leaves: impl Iterator<Item = (Vector, f32)>,
        seed: u64,
        repeats: bool,
    ) -> Self {
        let mut nodes = vec![Vector::ZERO; shape.leaves().start as usize];
        nodes.extend(leaves.map(|(mut vector, count)| {
            vector.0[BIAS] = (ln(count + 1.0) - 2.0) * 0.5 / BIAS_INPUT;
            vector
        }));
        shape.fold_up(&mut nodes, |_, children| mean(children));
        let (key, mut encoder) = (Draw::FirstWeights.key(seed), vec![Vector::ZERO; ENCODER_ROWS]);
        encoder[GATES].copy_from_slice(&[0.3, 0.1, 0.5, 0.5].map(|gate| Vector([gate; WIDTH])));
        FIRST.for_each(|row| {
            encoder[row] = Vector::from_fn(|at| 0.1 * signed(key, row * WIDTH + at))
        });
        let (node_squares, encoder_squares) = (vec![0.0; nodes.len()], vec![0.0; ENCODER_ROWS]);
        let tower = Tower { nodes, encoder };
        Self { shape, tower, node_squares, encoder_squares, groups_done: 0, seed, repeats }
    }

    /// Follows the items to their new leaves. The inner nodes of `layout` must be among the old.
    pub fn rearrange(&mut self, layout: &Layout) {
        let origins: Vec<_> = self.shape.origins(layout).into_iter().flatten().collect();
        self.tower.nodes = origins.iter().map(|&old| *self.tower.node(old)).collect();
        self.node_squares = origins.iter().map(|&old| self.node_squares[old as usize]).collect();
        self.shape = layout.shape.clone();
    }

    fn sampler(&self, leaf_negatives: usize) -> Result<Sampler> {
        let mut counts = vec![INNER_NEGATIVES; self.shape.height() - 1];
        // The top level is all siblings of the positive.
        counts[0] = 0;
        if let [_, .., leaves] = &mut counts[..] {
            *leaves = leaf_negatives.min(self.shape.leaves().len());
        }
        Sampler::new(&self.shape, &counts, 1, self.seed)
    }

    fn objective<'a>(&'a self, log: &'a Log, sampler: &'a Sampler, beam: usize) -> Objective<'a> {
        Objective {
            shape: &self.shape,
            tower: &self.tower,
            log,
            sampler,
            beam,
            repeats: self.repeats,
        }
    }

    /// An estimate of the mean logarithm of these cases' ranks among all items.
    pub fn log_rank(&self, log: &Log, cases: &[Case]) -> Result<f64> {
        // With few negatives, a rank would seem to grow whenever the beam got better.
        let sampler = self.sampler((self.shape.leaves().len() / 8).clamp(LEAF_NEGATIVES, 8192))?;
        let objective = self.objective(log, &sampler, 16);
        let losses = threads::map(cases.chunks(GROUP).zip(0..), |(cases, at)| {
            objective.log_ranks(cases, at)
        });
        Ok(losses.iter().sum::<f64>() / cases.len().max(1) as f64)
    }

    /// Learns from `count` of the cases, and from the candidates of a beam of this width.
    pub fn learn(
        &mut self,
        log: &Log,
        cases: &[Case],
        count: usize,
        beam: usize,
        cancel: &Cancel,
    ) -> Result<()> {
        let scatter = Scatter::new(cases.len(), Draw::Order.key(self.seed).with(self.groups_done));
        let (sampler, dropout) = (self.sampler(LEAF_NEGATIVES)?, Draw::Dropout.key(self.seed));
        // A small log needs small batches to take enough steps.
        let batch = GROUP * (cases.len() / 8192).next_power_of_two().clamp(2, 64);
        for first in (0..count).step_by(batch) {
            cancel.check()?;
            let (objective, end) = (self.objective(log, &sampler, beam), count.min(first + batch));
            let groups = (first..end).step_by(GROUP).zip(self.groups_done..);
            let gradients = threads::map(groups, |(first, group)| {
                let steps = first..end.min(first + GROUP);
                let cases: Vec<_> = steps.map(|step| cases[scatter.at(step)]).collect();
                objective.gradient(&cases, group, dropout)
            });
            self.step(&gradients);
            self.groups_done += gradients.len() as u64;
        }
        Ok(())
    }

    fn step(&mut self, gradients: &[Gradient]) {
        let Self { shape, tower, node_squares, encoder_squares, .. } = self;
        let (mut rows, mut squares, mut parts) =
            (&mut tower.nodes[..], &mut node_squares[..], Vec::new());
        for nodes in (0..shape.height()).map(|level| shape.level(level)) {
            let size = nodes.len().div_ceil(PARTS).max(8);
            for first in nodes.clone().step_by(size) {
                let own = ..size.min((nodes.end - first) as usize);
                parts.extend(
                    rows.split_off_mut(own).zip(squares.split_off_mut(own)).map(|it| (first, it)),
                );
            }
        }
        let size = ENCODER_ROWS.div_ceil(PARTS);
        let encoder = tower.encoder.chunks_mut(size).zip(encoder_squares.chunks_mut(size));
        threads::join_if(
            true,
            || {
                threads::map(parts, |(first, (rows, squares))| {
                    move_nodes(first, rows, squares, gradients)
                })
            },
            || {
                threads::map(encoder.enumerate(), |(at, (rows, squares))| {
                    move_encoder(at * size, rows, squares, gradients)
                })
            },
        );
    }
}

fn move_nodes(first: u32, rows: &mut [Vector], squares: &mut [f32], gradients: &[Gradient]) {
    let mut terms = Vec::new();
    for Gradient { terms: all, sources, .. } in gradients {
        let own = all[all.partition_point(|term| term.node < first)..].iter();
        let own = own.take_while(|term| term.node - first < rows.len() as u32);
        terms.extend(own.map(|it| (it.node - first, it.factor, &sources[it.source as usize])));
    }
    radsort::sort_by_key(&mut terms, |term| term.0);
    let mut ahead = terms.chunk_by(|a, b| a.0 == b.0).skip(8);
    for terms in terms.chunk_by(|a, b| a.0 == b.0) {
        ahead.next().inspect(|later| rows[later[0].0 as usize].prefetch());
        let (row, slope) = (terms[0].0 as usize, combine(terms.iter().map(|it| (it.1, it.2))));
        let square = slope.dot(&slope);
        squares[row] += square;
        let step = NODE_RATE / (squares[row] + FIRST_SQUARE).sqrt();
        rows[row] =
            combine([(1.0 - NODE_DECAY * step * square.sqrt(), &rows[row]), (-step, &slope)]);
    }
}

fn move_encoder(first: usize, rows: &mut [Vector], squares: &mut [f32], gradients: &[Gradient]) {
    for (at, (row, mean_square)) in rows.iter_mut().zip(squares).enumerate() {
        let slope = combine(gradients.iter().map(|gradient| (1.0, &gradient.encoder[first + at])));
        let square = slope.dot(&slope);
        *mean_square = (0.98 * *mean_square + 0.02 * square).max(square / 2.0).max(1e-12);
        let keep = if first + at < GATES.end { 1.0 } else { 1.0 - ENCODER_DECAY };
        // Adding and taking away a small number clears weights before they decay to subnormals.
        *row = combine([(keep, &*row), (-ENCODER_RATE / mean_square.sqrt(), &slope)]);
        row.0.iter_mut().for_each(|weight| *weight = (*weight + 1e-6) - 1e-6);
    }
}
