//! Looks over the training rows and decides the bins of every feature.

use std::ops::Range;

use bytemuck::Pod;
use sapwood_core::random::{Key, Purpose};
use sapwood_core::site::Site;
use sapwood_core::{Cancel, Column, Features, LevelSets, SparseRows, Values, threads};

use super::edges::{self, Budget, Run};
use super::feature::{BinnedFeature, FIRST_LEVEL_BIN, Scheme};
use super::ladder::Number;
use crate::Params;

/// About 400 sampled values for each of 256 bins.
const SAMPLE_ROWS: usize = 100_000;
/// The mass of a row of average weight.
const UNIT_MASS: f64 = (1 << 20) as f64;
/// A sparse column with entries in one row of this many is faster stored in full.
const DENSE_FROM: usize = 8;
/// The fewest rows of a sparse matrix that a thread looks over.
const PART_ROWS: usize = 4096;

pub(super) struct Survey<'a> {
    /// The rows of positive weight.
    weights: Option<&'a [f64]>,
    site: &'a Site,
    live_rows: usize,
    /// This site's part of the sample.
    sample: Vec<u32>,
    /// For the whole sample, in the order in which its values are gathered.
    masses: Vec<u64>,
    budget: Budget,
}

impl<'a> Survey<'a> {
    /// `weights` have a mean of 1 over the rows where they are positive.
    pub fn new(rows: usize, weights: Option<&'a [f64]>, params: &Params, site: &'a Site) -> Self {
        let weight = |row: u32| weights.map_or(1.0, |weights| weights[row as usize]);
        let live = (0..rows as u32).filter(|&row| weight(row) > 0.0);
        let live_rows = site.total(live.clone().count());
        let max_bin = params.max_bin() as usize;
        let share = SAMPLE_ROWS.max(16 * max_bin) as f64 / live_rows as f64;
        let key = Key::new(params.random_state(), Purpose::BinSample);
        let is_sampled = |&row: &u32| key.uniform(site.number(row as usize)) < share;
        let sample: Vec<u32> = live.filter(is_sampled).collect();
        let masses =
            site.gather(sample.iter().map(|&row| (weight(row) * UNIT_MASS) as u64 + 1).collect());
        let budget = Budget { max_bin, sampled_rows: masses.len(), partial: share < 1.0 };
        Self { weights, site, live_rows, sample, masses, budget }
    }

    /// The features that could be split on, by ascending source.
    pub fn features(&self, features: &Features<'_>, cancel: &Cancel) -> Vec<BinnedFeature> {
        let columns = self.site.map(features.columns().iter().enumerate(), |(source, column)| {
            let dense =
                |scheme: Option<Scheme>| scheme.map(|it| BinnedFeature::new(source, it, None));
            match column {
                _ if cancel.is_requested() && !self.site.is_shared() => Vec::new(),
                Column::F32(values) => dense(self.numbers(values)).into_iter().collect(),
                Column::F64(values) => dense(self.numbers(values)).into_iter().collect(),
                Column::I64(values) => dense(self.numbers(values)).into_iter().collect(),
                Column::Levels { codes, levels } => {
                    dense(self.levels(codes, *levels)).into_iter().collect()
                }
                Column::LevelSets(sets) => self.members(source, sets, features.rows()),
            }
        });
        let first_sparse = features.columns().len();
        let sparse = features.sparse().map(|matrix| self.sparse(first_sparse, matrix));
        columns.into_iter().chain(sparse).flatten().collect()
    }

    fn live(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        rows.filter(|&row| self.weights.is_none_or(|weights| weights[row] > 0.0))
    }

    fn numbers<T: Number + Pod>(&self, values: &Values<'_, T>) -> Option<Scheme> {
        let values = values.view();
        let sampled = self.sample.iter().map(|&row| values[row as usize]);
        let mut sampled: Vec<T> = self.site.gather(sampled.collect());
        let runs = if self.weights.is_some() {
            let run = |(value, &mass)| Run { value, rows: 1, mass };
            return self.scheme(sampled.into_iter().zip(&self.masses).map(run).collect());
        } else {
            // Bare values sort several times as fast as runs do.
            sampled.retain(|value| !value.is_missing());
            radsort::sort(&mut sampled);
            let mass = self.masses[0];
            sampled.into_iter().map(|value| Run { value, rows: 1, mass }).collect()
        };
        self.scheme_of_sorted(runs)
    }

    fn scheme<T: Number>(&self, mut runs: Vec<Run<T>>) -> Option<Scheme> {
        runs.retain(|run| !run.value.is_missing());
        radsort::sort_by_key(&mut runs, |run| run.value);
        self.scheme_of_sorted(runs)
    }

    fn scheme_of_sorted<T: Number>(&self, runs: Vec<Run<T>>) -> Option<Scheme> {
        let present: usize = runs.iter().map(|run| run.rows as usize).sum();
        let sometimes_missing = (1..self.masses.len()).contains(&present);
        let thresholds = edges::choose(runs, self.budget);
        let varies = !thresholds.is_empty() || sometimes_missing || self.budget.partial;
        varies.then_some(Scheme::Number(thresholds))
    }

    fn levels(&self, codes: &Values<'_, u32>, levels: u32) -> Option<Scheme> {
        let codes = codes.view();
        let mut counts = vec![0u32; levels as usize + 1];
        self.live(0..codes.len()).for_each(|row| counts[codes[row].min(levels) as usize] += 1);
        self.site.add(&mut counts);
        let seen = counts.iter().filter(|&&count| count > 0).count();
        // Among many levels, some handful of rows always looks like a signal.
        let min_rows = if seen <= 16 { 1 } else { (self.live_rows / seen / 2).clamp(2, 10) as u32 };
        let mut kept: Vec<u32> =
            (0..levels).filter(|&code| counts[code as usize] >= min_rows).collect();
        kept.sort_by_key(|&code| std::cmp::Reverse(counts[code as usize]));
        kept.truncate((1 << 16) - FIRST_LEVEL_BIN);
        kept.sort_unstable();
        let has_missing = counts[levels as usize] > 0;
        (seen > 1 && (has_missing || !kept.is_empty()))
            .then_some(Scheme::Category { levels: kept, min_rows })
    }

    fn members(&self, source: usize, sets: &LevelSets, rows: usize) -> Vec<BinnedFeature> {
        let mut counts = vec![0; sets.levels() as usize];
        self.live(0..rows)
            .flat_map(|row| sets.row(row))
            .for_each(|&code| counts[code as usize] += 1);
        self.site.add(&mut counts);
        let varying =
            (0..sets.levels()).zip(counts).filter(|(_, n)| (1..self.live_rows).contains(n));
        varying
            .map(|(level, count)| self.with_entries(source, Scheme::Member(level), count))
            .collect()
    }

    fn with_entries(&self, source: usize, scheme: Scheme, entries: usize) -> BinnedFeature {
        let absent_bin = (entries * DENSE_FROM < self.live_rows).then(|| scheme.absent_bin());
        BinnedFeature::new(source, scheme, absent_bin)
    }

    /// A sparse matrix is never shared with peers.
    fn sparse(&self, first_source: usize, matrix: &SparseRows<'_>) -> Vec<BinnedFeature> {
        let parts = |rows: usize| {
            let size = rows.div_ceil(threads::count()).max(PART_ROWS);
            (0..rows).step_by(size).map(move |first| first..rows.min(first + size))
        };
        let counts = threads::map(parts(matrix.rows()), |rows| {
            let mut counts = vec![0u32; matrix.columns()];
            let entries = self.live(rows).flat_map(|row| matrix.row(row));
            entries.for_each(|(column, _)| counts[column] += 1);
            counts
        });
        let entries = |column: usize| counts.iter().map(|it| it[column] as usize).sum::<usize>();
        // Each part of the sample as (column, position in the sample, value), by column.
        let sampled = threads::map(parts(self.sample.len()), |positions| {
            let mut sampled: Vec<(u32, u32, f64)> = Vec::new();
            for position in positions {
                let entry = |(column, value)| (column as u32, position as u32, value);
                sampled.extend(matrix.row(self.sample[position] as usize).map(entry));
            }
            radsort::sort_by_key(&mut sampled, |entry| entry.0);
            sampled
        });

        let total_mass: u64 = self.masses.iter().sum();
        let feature = |column: usize| {
            let stored = sampled.iter().flat_map(|part| {
                let start = part.partition_point(|entry| (entry.0 as usize) < column);
                part[start..].iter().take_while(move |entry| entry.0 as usize == column)
            });
            let run = |&(_, position, value): &(u32, u32, f64)| Run {
                value,
                rows: 1,
                mass: self.masses[position as usize],
            };
            let mut runs: Vec<Run<f64>> = stored.map(run).collect();
            let rows = (self.sample.len() - runs.len()) as u32;
            let mass = total_mass - runs.iter().map(|run| run.mass).sum::<u64>();
            runs.extend((rows > 0).then_some(Run { value: 0.0, rows, mass }));
            let scheme = self.scheme(runs)?;
            Some(self.with_entries(first_source + column, scheme, entries(column)))
        };
        let used: Vec<usize> =
            (0..matrix.columns()).filter(|&column| entries(column) > 0).collect();
        let parts = threads::map(used.chunks(256), |columns| {
            columns.iter().filter_map(|&column| feature(column)).collect::<Vec<_>>()
        });
        parts.into_iter().flatten().collect()
    }
}
