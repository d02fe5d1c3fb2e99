//! A hash of all that a fit learns from, as the engine sees it, whatever its layout in memory.

use std::hash::Hasher;
use std::ops::Range;

use bytemuck::{NoUninit, cast_slice};
use ndarray::s;
use sapwood_boost::{Data, Ensemble, Problem};
use sapwood_core::{Column, Labels, Values, threads};
use twox_hash::XxHash64;

use crate::file;

/// A block of a row-major matrix stays in cache while its columns are read in turn.
const BLOCK_ROWS: usize = 2048;
const SAMPLE_ROWS: usize = 4096;

pub(crate) fn hash(problem: &Problem<'_>, warm_start: Option<&Ensemble>) -> u64 {
    let mut hasher = XxHash64::default();
    hasher.write(format!("{:?}", problem.task).as_bytes());
    hasher.write(&warm_start.map(file::encode_ensemble).unwrap_or_default());
    for data in std::iter::once(&problem.training).chain(&problem.validation) {
        let rows = data.features.rows();
        let blocks = (0..rows).step_by(BLOCK_ROWS).map(|start| start..rows.min(start + BLOCK_ROWS));
        hasher.write(cast_slice(&[rows, data.features.count(), data.labels.targets.len()]));
        hasher.write(cast_slice(&threads::map(blocks, |rows| hash_block(data, rows))));
    }
    hasher.finish()
}

/// A hash of a sample of the training rows that is the same however they are spread over peers.
pub(super) fn of_all_sites(problem: &Problem<'_>) -> u64 {
    let (data, site) = (&problem.training, &problem.training.labels.site);
    let sample = data.labels.sample(SAMPLE_ROWS);
    let hashes = sample.iter().map(|&row| hash_block(data, row..row + 1) ^ site.number(row));
    site.gather(hashes.collect()).into_iter().fold(0, u64::wrapping_add)
}

fn hash_block(data: &Data<'_>, rows: Range<usize>) -> u64 {
    let mut hasher = XxHash64::default();
    for column in data.features.columns() {
        match column {
            Column::F32(values) => write(&mut hasher, values, &rows, |value| bits(value.into())),
            Column::F64(values) => write(&mut hasher, values, &rows, bits),
            Column::I64(values) => write(&mut hasher, values, &rows, |value| value),
            Column::Levels { codes, .. } => write(&mut hasher, codes, &rows, |code| code),
            Column::LevelSets(sets) => rows.clone().for_each(|row| {
                hasher.write_usize(sets.row(row).len());
                hasher.write(cast_slice(sets.row(row)));
            }),
        }
    }
    if let Some(sparse) = data.features.sparse() {
        for row in rows.clone() {
            for (column, value) in sparse.row(row) {
                hasher.write(cast_slice(&[row as u64, column as u64, bits(value)]));
            }
        }
    }
    let Labels { targets, weights, offsets, groups, times, .. } = &data.labels;
    for role in [targets, weights.as_slice(), offsets, times.as_slice()] {
        hasher.write_usize(role.len());
        role.iter().for_each(|values| hasher.write(cast_slice(&values[rows.clone()])));
    }
    if let Some(groups) = groups {
        hasher.write(cast_slice(&groups[rows]));
    }
    hasher.finish()
}

fn write<T: Copy, B: NoUninit>(
    hasher: &mut XxHash64,
    values: &Values<'_, T>,
    rows: &Range<usize>,
    convert: impl Fn(T) -> B,
) {
    let block: Vec<B> =
        values.slice(s![rows.clone()]).iter().map(|&value| convert(value)).collect();
    hasher.write(cast_slice(&block));
}

/// Every NaN means the same.
fn bits(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { value.to_bits() }
}
