//! Finds rows that were entered more than once, as oversampling and joins leave them.

use sapwood_core::random::{Key, Purpose};
use sapwood_core::{Column, Features, Labels, threads};

const CHUNK_ROWS: usize = 1024;
/// Fewer copies than this share of the rows mislead too little to matter.
const LEAST_SHARE: f64 = 0.1;
/// Rows that are alike by chance often differ in their targets. Of copies, this share agrees.
const LEAST_AGREEMENT: f64 = 0.9;
/// With fewer distinct rows, holding some out whole would hide too much of what can be learnt.
const LEAST_DISTINCT: usize = 200;

/// A group for each row, shared by the rows with equal features, if the table has many copies.
///
/// A held-out copy of a training row would reward memorising it, so copies must stay together.
pub fn groups_of_copies(features: &Features<'_>, labels: &Labels<'_>) -> Option<Vec<u32>> {
    let key = Key::new(0, Purpose::HoldOut);
    let mut hashes = vec![key; features.rows()];
    threads::map(hashes.chunks_mut(CHUNK_ROWS).enumerate(), |(chunk, hashes)| {
        hash_rows(features, chunk * CHUNK_ROWS, hashes);
    });
    let with_targets = |row: usize| {
        labels.targets.iter().fold(hashes[row], |hash, it| hash.with(it[row].to_bits()))
    };
    let mut rows: Vec<(u64, u64)> =
        labels.live_rows().map(|row| (hashes[row].bits(0), with_targets(row).bits(0))).collect();
    rows.sort_unstable();
    let live = rows.len();
    rows.dedup();
    let copies = (live - rows.len()) as f64;
    rows.dedup_by_key(|row| row.0);
    let alike = (live - rows.len()) as f64;
    let matters = copies >= LEAST_SHARE * live as f64 && copies >= LEAST_AGREEMENT * alike;
    let group = |hash: &Key| rows.partition_point(|row| row.0 < hash.bits(0)) as u32;
    (matters && rows.len() >= LEAST_DISTINCT).then(|| hashes.iter().map(group).collect())
}

/// Numbers hash by value, so that a column's type changes nothing.
fn hash_rows(features: &Features<'_>, first: usize, hashes: &mut [Key]) {
    let bits = |value: f64| if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
    for column in features.columns() {
        for (row, hash) in (first..).zip(&mut *hashes) {
            *hash = match column {
                Column::F32(values) => hash.with(bits(values[row].into())),
                Column::F64(values) => hash.with(bits(values[row])),
                Column::I64(values) => match values[row] {
                    sapwood_core::MISSING_INTEGER => hash.with(bits(f64::NAN)),
                    value => hash.with(bits(value as f64)),
                },
                Column::Levels { codes, .. } => hash.with(codes[row].into()),
                Column::LevelSets(sets) => {
                    sets.row(row).iter().fold(hash.with(0), |hash, &code| hash.with(code.into()))
                }
            };
        }
    }
    if let Some(matrix) = features.sparse() {
        for (row, hash) in (first..).zip(hashes) {
            *hash = matrix
                .row(row)
                .fold(*hash, |hash, (column, value)| hash.with(column as u64).with(bits(value)));
        }
    }
}
