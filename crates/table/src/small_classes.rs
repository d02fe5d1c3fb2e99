//! The usual class labels, small whole numbers and booleans, found in one pass without hashing.

use ndarray::{ArrayView1, Axis};
use sapwood_core::{Column, threads};

use crate::schema::convert::borrowed_numbers;
use crate::schema::distinct::has_weight;
use crate::{Level, RawColumn};

/// The labels are the [`SLOTS`] whole numbers from here up, each with a bit of a mask.
const LOWEST: i64 = -1;
const SLOTS: usize = 64;
const CHUNK_ROWS: usize = 1 << 16;

/// The classes in ascending order and each row's position among them, if every row that has
/// weight holds such a label.
pub(crate) fn fit(raw: &RawColumn<'_>, weights: Option<&[f64]>) -> Option<(Vec<Level>, Vec<f64>)> {
    let float = |label: i64| Level::Float(label as f64);
    let whole = |label: f64| if label as i64 as f64 == label { label as i64 } else { i64::MAX };
    match (raw, borrowed_numbers(raw)) {
        (RawColumn::Bool(labels), _) => {
            scan(labels.view(), weights, i64::from, |label| Level::Bool(label == 1))
        }
        (RawColumn::I8(labels), _) => scan(labels.view(), weights, i64::from, Level::Integer),
        (_, Some(Column::I64(labels))) => scan(labels.view(), weights, |it| it, Level::Integer),
        (_, Some(Column::F64(labels))) => scan(labels.view(), weights, whole, float),
        (_, Some(Column::F32(labels))) => {
            scan(labels.view(), weights, |label| whole(label.into()), float)
        }
        _ => None,
    }
}

fn scan<T: Copy + Sync>(
    labels: ArrayView1<'_, T>,
    weights: Option<&[f64]>,
    integer: impl Fn(T) -> i64 + Sync,
    level: fn(i64) -> Level,
) -> Option<(Vec<Level>, Vec<f64>)> {
    let mut positions = vec![0.0; labels.len()];
    let chunks = labels.axis_chunks_iter(Axis(0), CHUNK_ROWS).zip(positions.chunks_mut(CHUNK_ROWS));
    let masks = threads::map(chunks.enumerate(), |(chunk, (labels, positions))| {
        let (mut seen, mut all_slots) = (0u64, 0);
        for (at, (&label, position)) in labels.iter().zip(positions).enumerate() {
            if has_weight(weights)(chunk * CHUNK_ROWS + at) {
                let label = integer(label);
                let slot = label.wrapping_sub(LOWEST) as u64;
                (seen, all_slots) = (seen | 1 << (slot % SLOTS as u64), all_slots | slot);
                *position = label as f64;
            }
        }
        (all_slots < SLOTS as u64).then_some(seen)
    });
    let seen = masks.into_iter().try_fold(0, |all, seen| Some(all | seen?))?;
    let classes: Vec<i64> =
        (0..SLOTS as i64).filter(|slot| seen >> slot & 1 == 1).map(|slot| slot + LOWEST).collect();
    if !classes.iter().copied().eq(0..classes.len() as i64) {
        let mut by_slot = [0.0; SLOTS];
        for (position, label) in classes.iter().enumerate() {
            by_slot[(label - LOWEST) as usize] = position as f64;
        }
        threads::map(positions.chunks_mut(CHUNK_ROWS), |labels| {
            labels.iter_mut().for_each(|it| *it = by_slot[(*it as i64 - LOWEST) as usize]);
        });
    }
    Some((classes.into_iter().map(level).collect(), positions))
}
