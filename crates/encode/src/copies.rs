//! Finds rows that were entered more than once, as oversampling and joins leave them.

use sapwood_core::random::{Key, Purpose};
use sapwood_core::site::Store;
use sapwood_core::{Column, Features, Labels, threads};

const CHUNK_ROWS: usize = 1024;
/// About this many rows are compared. They are picked by their hashes, so copies come together.
const SAMPLE_ROWS: usize = 1 << 18;
/// Fewer copies than this share of the rows mislead too little to matter.
const LEAST_SHARE: f64 = 0.1;
/// Rows that are alike by chance often differ in their targets. Of copies, this share agrees.
const LEAST_AGREEMENT: f64 = 0.9;
/// With fewer distinct rows, holding some out whole would hide too much of what can be learnt.
const LEAST_DISTINCT: usize = 200;

/// A group for each row, shared by the rows with equal features, if the table has many copies.
///
/// A held-out copy of a training row would reward memorising it, so copies must stay together.
pub fn groups_of_copies(features: &Features<'_>, labels: &Labels<'_>) -> Option<Store<u32>> {
    let (key, site) = (Key::new(0, Purpose::HoldOut), &labels.site);
    let share = (SAMPLE_ROWS as f64 / labels.live_count() as f64).min(1.0);
    let mut groups: Store<u32> = site.zeroed(features.rows());
    let samples = threads::map(groups.chunks_mut(CHUNK_ROWS).enumerate(), |(chunk, groups)| {
        let (first, mut hashes) = (chunk * CHUNK_ROWS, vec![key; groups.len()]);
        hash_rows(features, first, &mut hashes);
        groups.iter_mut().zip(&hashes).for_each(|(group, hash)| *group = hash.bits(0) as u32);
        let with_targets = |(row, hash): (usize, Key)| {
            let whole = labels.targets.iter().fold(hash, |hash, it| hash.with(it[row].to_bits()));
            [hash.bits(0), whole.bits(0)]
        };
        let is_sampled =
            |&(row, hash): &(_, Key)| labels.weight(row) > 0.0 && hash.uniform(1) < share;
        Vec::from_iter((first..).zip(hashes).filter(is_sampled).map(with_targets))
    });
    let mut rows = site.gather(samples.concat());
    rows.sort_unstable();
    let sampled = rows.len();
    rows.dedup();
    let copies = (sampled - rows.len()) as f64;
    rows.dedup_by_key(|[of_features, _]| *of_features);
    let alike = (sampled - rows.len()) as f64;
    let matters = copies >= LEAST_SHARE * sampled as f64 && copies >= LEAST_AGREEMENT * alike;
    (matters && sampled > 0 && rows.len() as f64 >= LEAST_DISTINCT as f64 * share).then_some(groups)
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
