use sapwood_core::loss::Curvature;
use sapwood_core::simd::{self, Level};
use sapwood_core::threads::Threads;
use sapwood_core::{Features, SparseRows, SparseValues};

use super::bins::{binned, plain_bin};
use super::support::*;
use crate::bins::{Binned, Scheme, Storage};
use crate::histogram::{Extent, Histogram, Piece, Pools, Scale, Shape, Summer, Sums, select};

/// The finest scale for rows that have these values in their lanes.
pub(super) fn scale_for(rows: &[Vec<f32>]) -> Scale {
    let mut extents = vec![Extent::default(); rows[0].len()];
    for row in rows {
        extents.iter_mut().zip(row).for_each(|(extent, &value)| extent.include(&[value]));
    }
    Scale::new(&extents, rows.len())
}

/// One row's lanes as integers.
pub(super) fn quantised(scale: &Scale, values: &[f32]) -> Vec<i64> {
    let lane = |(lane, (&value, quantum)): (usize, (&f32, &f64))| match f64::from(value) / quantum {
        steps if lane % 2 == 0 => steps.round_ties_even() as i64,
        steps => (((steps + 0.499).round_ties_even() as i64) << scale.count_bits) + 1,
    };
    values.iter().zip(&scale.quanta).enumerate().map(lane).collect()
}

/// Binned rows with given derivatives.
pub(super) struct Given<'a> {
    pub binned: &'a Binned,
    pub shape: Shape,
    pub scale: Scale,
    pub by_row: Vec<Vec<f32>>,
    by_block: Vec<Vec<f32>>,
    pools: Pools,
}

impl<'a> Given<'a> {
    pub fn new(binned: &'a Binned, shape: Shape, by_row: Vec<Vec<f32>>) -> Self {
        let width = shape.plane_lanes;
        let planes = |rows: &[Vec<f32>]| -> Vec<f32> {
            let plane =
                |plane: usize| rows.iter().flat_map(move |row| &row[plane * width..][..width]);
            (0..shape.planes).flat_map(plane).copied().collect()
        };
        let by_block =
            binned.blocks.iter().map(|block| planes(&by_row[block.rows.clone()])).collect();
        let pools = Pools::new(&binned.layout, shape, &Default::default());
        Self { binned, shape, scale: scale_for(&by_row), by_row, by_block, pools }
    }

    /// Random derivatives of very different sizes.
    pub fn random(binned: &'a Binned, shape: Shape, draws: &mut Draws) -> Self {
        let used = shape.outputs + shape.curvature.entries(shape.outputs);
        let by_row = draws.many(binned.blocks.last().unwrap().rows.end, |draws| {
            let size = draws.pick(&[1.0, 1.0, 1e-3, 1e-12]);
            let value = |lane: usize| match lane {
                _ if lane >= used => 0.0,
                _ if lane % 2 == 1 || lane >= 2 * shape.outputs => (size * draws.uniform()) as f32,
                _ => (size * draws.signed()) as f32,
            };
            (0..shape.lanes()).map(value).collect()
        });
        Self::new(binned, shape, by_row)
    }

    pub fn sum(
        &self,
        level: Level,
        is_chosen: impl Fn(usize) -> bool,
        is_in: impl Fn(usize) -> bool,
        parent: Option<&mut Histogram>,
    ) -> (Histogram, Sums) {
        let Binned { layout, blocks } = self.binned;
        let rows: Vec<Vec<u16>> = (blocks.iter().map(|block| &block.rows))
            .map(|rows| {
                rows.clone().filter(|&it| is_in(it)).map(|it| (it - rows.start) as u16).collect()
            })
            .collect();
        let pieces: Vec<Piece<'_>> = (blocks.iter().zip(&self.by_block).zip(&rows))
            .map(|((block, derivatives), rows)| Piece { block, derivatives, rows })
            .filter(|piece| !piece.rows.is_empty())
            .collect();
        let summer = Summer {
            level,
            layout,
            pools: &self.pools,
            selection: &select(layout, is_chosen),
            shape: self.shape,
            scale: &self.scale,
            first_plane: 0,
            rows: self.by_row.len(),
            shares_work: true,
        };
        summer.sum(&pieces, parent)
    }

    /// One feature's cells, by bin, then lane.
    fn cells(&self, histogram: &Histogram, feature: usize) -> Vec<Vec<i64>> {
        let (layout, width) = (&self.binned.layout, self.shape.plane_lanes);
        let feature = &layout.features[feature];
        let cell = |bin: usize| {
            let planes = histogram.lanes().chunks(layout.cells() * width);
            planes
                .flat_map(|plane| &plane[(feature.cells.start + bin) * width..][..width])
                .copied()
                .collect()
        };
        (0..feature.scheme.bins()).map(cell).collect()
    }
}

fn add(sum: &mut [i64], part: &[i64]) {
    sum.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
}

/// What [`Given::cells`] should give for rows with these bins and lanes.
fn plain_cells<'a>(
    scheme: &Scheme,
    lanes: usize,
    rows: impl Iterator<Item = (usize, &'a [i64])>,
) -> Vec<Vec<i64>> {
    let mut cells = vec![vec![0; lanes]; scheme.bins()];
    rows.for_each(|(bin, lanes)| add(&mut cells[bin], lanes));
    if !matches!(scheme, Scheme::Category { .. }) {
        for bin in 1..cells.len() {
            let before = cells[bin - 1].clone();
            add(&mut cells[bin], &before);
        }
    }
    cells
}

#[test]
fn histograms_and_their_differences_match_plain_sums() {
    const ROWS: usize = 13_000;
    let problem = mixed(REGRESSION, ROWS, 35, 1);
    let binned = binned(&problem, "max_bin=600");
    let (features, groups) = (&binned.layout.features, &binned.layout.groups);
    assert!(binned.blocks.len() == 3 && groups.len() >= 3);
    assert!(groups.iter().flat_map(|group| &group.bundles).any(|it| it.members.len() > 2));
    assert!(features.iter().any(|it| matches!(it.storage, Storage::Wide(_))));
    assert!(features.iter().any(|it| matches!(it.storage, Storage::Sparse { .. })));
    let bins: Vec<Vec<usize>> = (features.iter())
        .map(|feature| {
            (0..ROWS).map(|row| plain_bin(feature, &problem.training.features, row)).collect()
        })
        .collect();

    let mut draws = Draws::new(1);
    for (outputs, curvature) in
        [(1, Curvature::Diagonal), (5, Curvature::Diagonal), (3, Curvature::Full)]
    {
        let given = Given::random(&binned, Shape::new(outputs, curvature), &mut draws);
        let lanes: Vec<Vec<i64>> =
            given.by_row.iter().map(|row| quantised(&given.scale, row)).collect();
        for (feature_share, row_share) in
            [(1.0, 0.5), (0.5, 0.1), (0.15, 0.9), (0.8, 0.001), (0.0, 0.3), (1.0, 0.0)]
        {
            let chosen = draws.many(features.len(), |it| it.chance(feature_share));
            let is_child = draws.many(ROWS, |it| it.chance(row_share));
            let side =
                |child: bool| (0..ROWS).filter(|&row| is_child[row] == child).collect::<Vec<_>>();
            let (sides, mut total) = ([side(true), side(false)], vec![0; given.shape.lanes()]);
            sides[0].iter().for_each(|&row| add(&mut total, &lanes[row]));
            let expected = |feature: usize| {
                let cells = |rows: &Vec<usize>| {
                    let rows = rows.iter().map(|&row| (bins[feature][row], &*lanes[row]));
                    plain_cells(&features[feature].scheme, total.len(), rows)
                };
                (feature, sides.each_ref().map(cells))
            };
            let expected: Vec<_> =
                (0..features.len()).filter(|&it| chosen[it]).map(expected).collect();

            for ((name, level), threads) in
                simd::levels().into_iter().flat_map(|it| [(it, 1), (it, 5)])
            {
                let (child, rest, sums) = Threads::Exactly(threads).install(|| {
                    let mut rest = given.sum(level, |it| chosen[it], |_| true, None).0;
                    let (child, sums) =
                        given.sum(level, |it| chosen[it], |it| is_child[it], Some(&mut rest));
                    (child, rest, sums)
                });
                let case = format!(
                    "{name}, {threads} threads, {outputs} outputs, {row_share} of the rows"
                );
                assert_eq!(*sums, *total, "{case}");
                for (feature, cells) in &expected {
                    let found = [&child, &rest].map(|histogram| given.cells(histogram, *feature));
                    assert!(found == *cells, "feature {feature}: {case}");
                }
            }
        }
    }
}

#[test]
fn thousands_of_sparse_features_are_completed_in_runs() {
    const ROWS: usize = 9000;
    const COLUMNS: usize = 24_000;
    const ENTRIES: usize = 12;
    let mut draws = Draws::new(2);
    let column = |entry: usize, draws: &mut Draws| {
        (entry * COLUMNS / ENTRIES + draws.below(COLUMNS / ENTRIES)) as u32
    };
    let indices: Vec<u32> =
        (0..ROWS * ENTRIES).map(|at| column(at % ENTRIES, &mut draws)).collect();
    let values = SparseValues::F64(draws.many(indices.len(), Draws::signed).into());
    let offsets = (0..=ROWS).map(|row| row * ENTRIES).collect();
    let matrix = SparseRows::new(COLUMNS, offsets, indices.into(), values).unwrap();
    let features = Features::new(ROWS, Vec::new(), Some(matrix)).unwrap();
    let binned = binned(&problem(REGRESSION.0, features.clone(), vec![vec![0.0; ROWS]]), "");
    assert!(binned.layout.cells() > 100_000);

    let given = Given::random(&binned, Shape::new(1, Curvature::Diagonal), &mut draws);
    let lanes: Vec<_> = given.by_row.iter().map(|row| quantised(&given.scale, row)).collect();
    let (child, rest) = Threads::Exactly(3).install(|| {
        let (mut parent, _) = given.sum(simd::level(), |_| true, |_| true, None);
        (given.sum(simd::level(), |_| true, |row| row % 3 == 0, Some(&mut parent)).0, parent)
    });
    for (index, feature) in binned.layout.features.iter().enumerate().rev().step_by(499) {
        for (histogram, is_child) in [(&child, true), (&rest, false)] {
            let rows = (0..ROWS).filter(|row| (row % 3 == 0) == is_child);
            let rows = rows.map(|row| (plain_bin(feature, &features, row), &*lanes[row]));
            assert_eq!(given.cells(histogram, index), plain_cells(&feature.scheme, 2, rows));
        }
    }
}
