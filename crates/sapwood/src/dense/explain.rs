//! The dense members' part in explanations.

use ndarray::{Array, ArrayViewMut, Axis, RemoveAxis};
use sapwood_core::{Cancel, Column, Features, SparseRows, SparseValues, threads};

use super::{Dense, DenseMember};
use crate::{Error, Model, Result};

/// The pairs of orders that the perceptrons of a model sample between them. Their errors are
/// independent, so each of many needs few.
const PAIRS: usize = 16;

const TASK_ROWS: usize = 32;

impl Model {
    /// Whether [`Self::explain`] samples some of its values, as it does for a perceptron.
    pub fn has_sampled_explanations(&self) -> bool {
        self.dense.perceptrons() > 0
    }
}

impl Dense {
    fn perceptrons(&self) -> usize {
        self.members.iter().filter(|member| !member.network.is_linear()).count()
    }

    fn pairs(&self) -> usize {
        PAIRS.div_ceil(self.perceptrons().max(1))
    }

    /// The work of explaining a row, in visits to a tree's leaf, which take about as long as a
    /// hundred multiply-adds.
    pub(crate) fn explaining_cost(&self) -> usize {
        let cost = |member: &DenseMember| {
            let layers = member.network.layers().iter().skip(1);
            let weights: usize = layers.map(|layer| layer.inputs() * layer.outputs()).sum();
            2 * self.pairs() * member.network.inputs().len() * weights / 100
        };
        self.members.iter().map(cost).sum()
    }

    pub(crate) fn add_base_values(&self, bases: &mut [f64]) {
        for member in &self.members {
            let own = member.network.base_values().into_iter().zip(&member.weights);
            bases.iter_mut().zip(own).for_each(|(base, (value, weight))| *base += weight * value);
        }
    }

    pub(crate) fn check_interactions(&self) -> Result<()> {
        if self.perceptrons() == 0 {
            return Ok(());
        }
        let problem = "cannot be on for a model with an MLP member, whose values are sampled";
        Err(Error::parameter("interactions", problem))
    }

    /// Adds to `values`, which are rows by players by outputs. With two axes of players it adds
    /// to the diagonal, since the features of a linear member do not interact.
    pub(crate) fn add_shapley_values<D: RemoveAxis>(
        &self,
        values: &mut Array<f64, D>,
        features: &Features<'_>,
        player: impl Fn(usize) -> usize + Sync,
        cancel: &Cancel,
    ) -> Result<()> {
        if self.members.is_empty() {
            return Ok(());
        }
        let pairs = self.pairs();
        let (row_stride, players) =
            (values.strides()[0] as usize, &values.strides()[1..values.ndim() - 1]);
        let player_stride = players.iter().sum::<isize>() as usize;
        let tasks = values.axis_chunks_iter_mut(Axis(0), TASK_ROWS).zip((0..).step_by(TASK_ROWS));
        let explain = |(mut values, first): (ArrayViewMut<'_, f64, D>, usize)| {
            let rows = first..first + values.len_of(Axis(0));
            let cells = values.as_slice_mut().expect("the values are stored row by row");
            self.members.iter().try_for_each(|member| {
                cancel.check()?;
                member.network.explain(features, rows.clone(), pairs, |row, feature, parts| {
                    let cells =
                        &mut cells[(row - first) * row_stride + player(feature) * player_stride..];
                    for ((cell, part), weight) in cells.iter_mut().zip(parts).zip(&member.weights) {
                        *cell += weight * part;
                    }
                })
            })
        };
        Ok(threads::map(tasks, explain).into_iter().collect::<sapwood_core::Result<()>>()?)
    }
}

/// `features` with `columns` in place of the `chosen` ones.
pub(crate) fn substituted<'a>(
    features: &'a Features<'_>,
    chosen: &[usize],
    columns: &'a [Column<'_>],
) -> Result<Features<'a>> {
    let mut all: Vec<_> = features.columns().iter().map(Column::view).collect();
    let mut sparse = features.sparse().map(SparseRows::view);
    for (&feature, column) in chosen.iter().zip(columns) {
        match (feature.checked_sub(all.len()), &sparse) {
            (Some(at), Some(matrix)) => sparse = Some(with_column(matrix, at, column)?),
            _ => all[feature] = column.view(),
        }
    }
    Ok(Features::new(features.rows(), all, sparse)?)
}

fn with_column(
    matrix: &SparseRows<'_>,
    at: usize,
    column: &Column<'_>,
) -> Result<SparseRows<'static>> {
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..matrix.rows() {
        let before = matrix.row(row).take_while(|entry| entry.0 < at);
        let after = matrix.row(row).skip_while(|entry| entry.0 <= at);
        for (index, value) in before.chain([(at, sapwood_dense::number(column, row))]).chain(after)
        {
            indices.push(index as u32);
            values.push(value);
        }
        offsets.push(indices.len());
    }
    let values = SparseValues::F64(values.into());
    Ok(SparseRows::new(matrix.columns(), offsets.into(), indices.into(), values)?)
}
