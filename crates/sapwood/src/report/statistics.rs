//! Summaries of weighted values, in the shapes that plots take.

use sapwood_core::{Column, MISSING_INTEGER};

/// A value and its weight.
pub(super) type Weighted = [f64; 2];

/// The numbers or ticks of a column, with NaN for a missing one. Empty for levels.
pub(super) fn numbers(column: &Column<'_>) -> Vec<f64> {
    match column {
        Column::F32(values) => values.iter().map(|&value| value.into()).collect(),
        Column::F64(values) => values.to_vec(),
        Column::I64(values) => {
            let number = |&value| if value == MISSING_INTEGER { f64::NAN } else { value as f64 };
            values.iter().map(number).collect()
        }
        Column::Levels { .. } | Column::LevelSets(_) => Vec::new(),
    }
}

/// The known levels that a row has: none for a missing one, and perhaps several tags.
pub(super) fn codes<'c>(column: &'c Column<'_>, row: usize) -> &'c [u32] {
    match column {
        Column::Levels { codes, levels } if codes[row] < *levels => {
            std::slice::from_ref(&codes[row])
        }
        Column::LevelSets(sets) => sets.row(row),
        _ => &[],
    }
}

pub(super) fn mean(values: &[Weighted]) -> f64 {
    values.iter().map(|[value, weight]| value * weight).sum::<f64>() / total_weight(values)
}

pub(super) fn total_weight(values: &[Weighted]) -> f64 {
    values.iter().map(|[_, weight]| weight).sum()
}

/// The positions of the values, from the largest down.
pub(super) fn descending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

/// Finite values, ascending, with their weights.
pub(super) struct Distribution(Vec<Weighted>);

impl Distribution {
    pub fn new(mut values: Vec<Weighted>) -> Self {
        values.retain(|[value, _]| value.is_finite());
        values.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        Self(values)
    }

    pub fn unweighted(values: impl IntoIterator<Item = f64>) -> Self {
        Self::new(values.into_iter().map(|value| [value, 1.0]).collect())
    }

    /// The first value at which the weight reaches this share; NaN without values.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut left = share * total_weight(&self.0);
        let reached = self.0.iter().find(|[_, weight]| {
            left -= weight;
            left <= 0.0
        });
        reached.or(self.0.last()).map_or(f64::NAN, |[value, _]| *value)
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.0.first(), self.0.last()].map(|end| end.map_or(f64::NAN, |[value, _]| *value))
    }

    /// [`Self::ends`] without a thin tail that would squeeze all the rest into a corner.
    pub fn bulk(&self) -> [f64; 2] {
        let ([first, last], [low, high]) =
            (self.ends(), [0.005, 0.995].map(|it| self.quantile(it)));
        let reach = if high > low { (high - low) / 4.0 } else { f64::INFINITY };
        [first.max(low - reach), last.min(high + reach)]
    }

    /// Each distinct value with its weight.
    pub fn distinct(&self) -> impl Iterator<Item = Weighted> {
        self.0.chunk_by(|a, b| a[0] == b[0]).map(|same| [same[0][0], total_weight(same)])
    }

    /// The middle of each of `bins` equal stretches between the ends, and its share of the weight.
    /// The outermost also hold what lies beyond.
    pub fn histogram(&self, [low, high]: [f64; 2], bins: usize) -> Vec<[f64; 2]> {
        // Stretches that held unequal numbers of whole values would make a comb of smooth data.
        let is_whole = high - low >= 2.0 && self.0.iter().all(|[value, _]| value.fract() == 0.0);
        let (low, high, bins) = match is_whole {
            true => {
                let (low, values) = (low.ceil() - 0.5, high.floor() - low.ceil() + 1.0);
                let width = (values / bins as f64).ceil();
                let bins = (values / width).ceil();
                (low, low + bins * width, (bins as usize).max(1))
            }
            false => (low, high, bins),
        };
        let width =
            if high > low { (high - low) / bins as f64 } else { low.abs().max(1.0) / 100.0 };
        let mut columns: Vec<_> =
            (0..bins).map(|at| [low + (at as f64 + 0.5) * width, 0.0]).collect();
        let total = total_weight(&self.0);
        for [value, weight] in &self.0 {
            columns[(((value - low) / width) as usize).min(bins - 1)][1] += weight / total;
        }
        columns
    }
}

/// The rows by ascending key, in up to `parts` runs of about equal weight. Equal keys stay together.
pub(super) fn equal_parts(keys: &[Weighted], parts: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..keys.len()).collect();
    order.sort_by(|&a, &b| keys[a][0].total_cmp(&keys[b][0]));
    let (mut runs, mut passed, total) = (vec![Vec::new(); parts], 0.0, total_weight(keys));
    for tied in order.chunk_by(|&a, &b| keys[a][0] == keys[b][0]) {
        let weight: f64 = tied.iter().map(|&row| keys[row][1]).sum();
        let part = ((passed + weight / 2.0) / total * parts as f64) as usize;
        runs[part.min(parts - 1)].extend(tied);
        passed += weight;
    }
    runs.retain(|run| !run.is_empty());
    runs
}

/// The mean key and the mean `value` of each run of [`equal_parts`]. Few rows get few runs.
pub(super) fn trend(keys: &[Weighted], value: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
    let point = |run: Vec<usize>| {
        let mean_of = |value: &dyn Fn(usize) -> f64| {
            mean(&Vec::from_iter(run.iter().map(|&row| [value(row), keys[row][1]])))
        };
        [mean_of(&|row| keys[row][0]), mean_of(&value)]
    };
    equal_parts(keys, (keys.len() / 50).clamp(3, 15)).into_iter().map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_count_as_repeated_rows() {
        let values = Distribution::new(vec![[3.0, 1.0], [1.0, 3.0], [f64::NAN, 9.0], [2.0, 1.0]]);
        assert_eq!([0.0, 0.5, 0.7, 1.0].map(|share| values.quantile(share)), [1.0, 1.0, 2.0, 3.0]);
        assert_eq!(values.histogram([1.0, 3.0], 9), [[1.0, 0.6], [2.0, 0.2], [3.0, 0.2]]);
    }

    #[test]
    fn equal_keys_share_a_part() {
        let keys = [5.0, 1.0, 1.0, 1.0, 2.0, 7.0].map(|key| [key, 1.0]);
        assert_eq!(equal_parts(&keys, 2), [vec![1, 2, 3], vec![4, 0, 5]]);
        assert_eq!(equal_parts(&[[1.0, 1.0]; 4], 3), [vec![0, 1, 2, 3]]);
    }
}
