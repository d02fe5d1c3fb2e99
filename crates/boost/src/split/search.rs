//! Finds the best test for one node, or the one test that is best for a whole layer.

use std::cell::RefCell;
use std::hint::select_unpredictable;

use fearless_simd::dispatch;
use sapwood_core::random::Key;
use sapwood_core::simd::Level;
use sapwood_core::threads;

use super::categories::running_sums;
use super::scan::{Cells, Cuts, SCAN_WIDTH, difference, scan};
use super::scorer::Scorer;
use crate::bins::{BinnedFeature, Layout, Left, MISSING_BIN, Scheme, Test};
use crate::constraints::{Bounds, Constraints};
use crate::histogram::{Histogram, Sums, TASK_ADDITIONS};

/// A gain below this share of the children's score is rounding noise.
const NOISE: f64 = 1e-12;

/// A node with its histogram.
#[derive(Clone, Copy)]
pub(crate) struct Summed<'a> {
    pub histogram: &'a Histogram,
    pub sums: &'a [i64],
    /// The bounds on its step and its children's.
    pub bounds: &'a Bounds,
}

/// The best split of a node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub test: Test,
    /// The children's scores less the parent's. `None` where a layer's shared test leaves this
    /// node a child that is too small, so that both children keep its value.
    pub gain: Option<f64>,
    /// The sums of the left and the right child.
    pub children: [Sums; 2],
}

/// A pure function of histograms, which can run wherever they are.
#[derive(Clone, Copy)]
pub(crate) struct Searcher<'a> {
    pub level: Level,
    pub layout: &'a Layout,
    pub scorer: &'a Scorer,
    pub constraints: &'a Constraints,
    /// How many thresholds of a number feature are tried and the key that picks them, if not all.
    pub random_cuts: Option<(u32, Key)>,
    /// Whether a long search may be spread over threads.
    pub shares_work: bool,
}

/// The best test so far. Its merit is the children's score for one node, and the summed gain for
/// several.
struct Best {
    merit: f64,
    test: Option<Test>,
}

#[derive(Default)]
struct Scratch {
    merits: Vec<f64>,
    scores: Vec<f64>,
    running_sums: Vec<i64>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

/// The order in which a feature's bins join the left side.
#[derive(Clone, Copy)]
enum Order<'a> {
    Ascending { missing_left: bool },
    Levels(&'a [u16]),
}

impl Searcher<'_> {
    /// A candidate for each of `nodes`, all with the test whose summed gain is largest, or none
    /// if no test fits. Ties go to the first of `features`, then to the lowest cut.
    pub fn search(&self, nodes: &[Summed<'_>], features: &[usize]) -> Vec<Candidate> {
        let parents: Vec<f64> =
            nodes.iter().map(|node| self.scorer.score(node.sums, node.bounds)).collect();
        let cells = self.layout.cells() * features.len() / self.layout.features.len().max(1);
        let work = cells * self.scorer.shape.lanes() * nodes.len();
        let most = if self.shares_work { 2 * threads::count() } else { 1 };
        let parts = (work / TASK_ADDITIONS).clamp(1, most);
        let search_part = |features: &[usize]| {
            SCRATCH.with_borrow_mut(|scratch| {
                let mut best = Best { merit: f64::NEG_INFINITY, test: None };
                for &index in features {
                    if nodes.iter().any(|node| self.is_spread(node, index)) {
                        self.try_feature(nodes, &parents, index, scratch, &mut best);
                    }
                }
                best
            })
        };
        let chunks = features.chunks(features.len().div_ceil(parts).max(1));
        let bests = threads::map_if(parts > 1, chunks, search_part).into_iter();
        let best =
            bests.reduce(|first, later| if later.merit > first.merit { later } else { first });
        best.and_then(|best| best.test)
            .map_or(Vec::new(), |test| self.candidates(nodes, &parents, test))
    }

    pub(super) fn cells<'h>(&self, node: &Summed<'h>, feature: &BinnedFeature) -> Cells<'h> {
        let plane_lanes = self.scorer.shape.plane_lanes;
        Cells {
            lanes: &node.histogram.lanes()[feature.cells.start * plane_lanes..],
            plane_stride: self.layout.cells() * plane_lanes,
            plane_lanes,
        }
    }

    fn rows_up_to(&self, node: &Summed<'_>, feature: &BinnedFeature, bin: usize) -> u32 {
        self.scorer.scale.rows(self.cells(node, feature).cell(0, bin))
    }

    fn try_feature(
        &self,
        nodes: &[Summed<'_>],
        parents: &[f64],
        index: usize,
        scratch: &mut Scratch,
        best: &mut Best,
    ) {
        let feature = &self.layout.features[index];
        let mut try_order = |order: Order<'_>| {
            let mut merit = self.merits(nodes, parents, feature, order, scratch);
            if let (Some((cuts, key)), Order::Ascending { .. }) = (self.random_cuts, order)
                && merit > best.merit
            {
                merit = keep_best_of(cuts, key.uniform(index as u64), &mut scratch.merits);
            }
            if merit > best.merit {
                let test =
                    dispatch!(self.level, _ => test_at(index, order, &scratch.merits, merit));
                *best = Best { merit, test: Some(test) };
            }
        };
        if let Scheme::Category { min_rows, .. } = feature.scheme {
            let orders = self.level_orders(nodes, feature, min_rows);
            orders.iter().filter(|it| !it.is_empty()).for_each(|it| try_order(Order::Levels(it)));
        } else {
            try_order(Order::Ascending { missing_left: false });
            if nodes.iter().any(|node| self.rows_up_to(node, feature, MISSING_BIN) > 0) {
                try_order(Order::Ascending { missing_left: true });
            }
        }
    }

    /// False where a sparse feature's entries are too few for a child, as most are in most nodes.
    #[inline(always)]
    fn is_spread(&self, node: &Summed<'_>, feature: usize) -> bool {
        let Some(cells) = self.layout.sparse_cells[feature] else { return true };
        let (scorer, absent) = (self.scorer, cells.absent.get() as usize);
        let packed = |cell: usize| node.histogram.lanes()[cell * scorer.shape.plane_lanes + 1];
        let entries = node.sums[1] - (packed(absent) - packed(absent - 1));
        scorer.scale.rows(&[0, entries]) >= scorer.penalties.min_rows
            && (scorer.shape.outputs > 1 || scorer.read(1, entries) >= scorer.penalties.min_weight)
    }

    /// Leaves the merit of each cut along `order` in `scratch.merits`, and returns the largest.
    fn merits(
        &self,
        nodes: &[Summed<'_>],
        parents: &[f64],
        feature: &BinnedFeature,
        order: Order<'_>,
        Scratch { merits, scores, running_sums: buffer }: &mut Scratch,
    ) -> f64 {
        let count = match order {
            Order::Ascending { .. } => feature.scheme.bins(),
            Order::Levels(bins) => bins.len(),
        };
        let direction = self.constraints.direction(feature.source);
        let mut scan_node = |node: &Summed<'_>, scores: &mut Vec<f64>| {
            let mut cells = self.cells(node, feature);
            if let Order::Levels(bins) = order {
                cells = running_sums(cells, self.scorer.shape.planes, bins, buffer);
            }
            let first_goes_right = matches!(order, Order::Ascending { missing_left: false });
            scores.resize(count.next_multiple_of(SCAN_WIDTH), f64::NEG_INFINITY);
            let (total, bounds) = (node.sums, node.bounds);
            let cuts = Cuts { cells, count, first_goes_right, total, bounds, direction };
            let best = scan(self.level, self.scorer, &cuts, scores);
            scores.truncate(count);
            best
        };
        if let [node] = nodes {
            return scan_node(node, merits);
        }
        merits.clear();
        merits.resize(count, f64::NEG_INFINITY);
        for (node, parent) in nodes.iter().zip(parents) {
            if scan_node(node, scores).is_finite() {
                dispatch!(self.level, _ => add_gains(merits, scores, *parent));
            }
        }
        merits.iter().copied().fold(f64::NEG_INFINITY, f64::max)
    }

    fn candidates(&self, nodes: &[Summed<'_>], parents: &[f64], mut test: Test) -> Vec<Candidate> {
        let (scorer, feature) = (self.scorer, &self.layout.features[test.feature]);
        let lefts: Vec<Sums> =
            nodes.iter().map(|node| self.left_sums(node, feature, &test)).collect();
        // Where training met no missing value, one follows most of the rows.
        if nodes.iter().all(|node| self.rows_up_to(node, feature, MISSING_BIN) == 0) {
            let left: u32 = lefts.iter().map(|left| scorer.scale.rows(left)).sum();
            let rows: u32 = nodes.iter().map(|node| scorer.scale.rows(node.sums)).sum();
            test.missing_left = left > rows - left && !matches!(feature.scheme, Scheme::Member(_));
        }
        let candidate = |((node, parent), left): ((&Summed<'_>, &f64), Sums)| {
            let right = difference(node.sums, &left);
            let direction = self.constraints.direction_of(feature, &test);
            let gain =
                scorer.score_children([&left, &right], node.bounds, direction).map(|score| {
                    if (score - parent).abs() > NOISE * score.abs() { score - parent } else { 0.0 }
                });
            Candidate { test: test.clone(), gain, children: [left, right] }
        };
        nodes.iter().zip(parents).zip(lefts).map(candidate).collect()
    }

    fn left_sums(&self, node: &Summed<'_>, feature: &BinnedFeature, test: &Test) -> Sums {
        let (cells, planes) = (self.cells(node, feature), self.scorer.shape.planes);
        match &test.left {
            &Left::UpTo(bin) => cells.left(planes, bin.into(), !test.missing_left),
            Left::Bins(bins) => {
                let missing = test.missing_left.then_some(MISSING_BIN as u16);
                let order: Vec<u16> = bins.iter().copied().chain(missing).collect();
                running_sums(cells, planes, &order, &mut Vec::new()).sums(planes, order.len() - 1)
            }
        }
    }
}

/// Adds one node's gains to the merits of the cuts that fit it.
#[inline(always)]
fn add_gains(merits: &mut [f64], scores: &[f64], parent: f64) {
    for (merit, &score) in merits.iter_mut().zip(scores) {
        let so_far = select_unpredictable(*merit > f64::NEG_INFINITY, *merit, 0.0);
        let sum = so_far + (score - parent);
        *merit = select_unpredictable(score > f64::NEG_INFINITY, sum, *merit);
    }
}

/// Of `cuts` cuts spread evenly from `phase` over those that fit, and the last one, which parts
/// the missing values from the rest, leaves only the best in `merits`. Returns its merit.
fn keep_best_of(cuts: u32, phase: f64, merits: &mut [f64]) -> f64 {
    let first = merits.iter().position(|merit| merit.is_finite()).unwrap_or(0);
    let span = merits.iter().rposition(|merit| merit.is_finite()).unwrap_or(0) + 1 - first;
    let cuts = span.min(cuts as usize);
    let tried =
        (0..cuts).map(|cut| first + ((cut as f64 + phase) / cuts as f64 * span as f64) as usize);
    let tried = tried.map(|cut| cut.min(first + span - 1));
    let best = tried
        .fold(merits.len() - 1, |best, cut| if merits[cut] > merits[best] { cut } else { best });
    let merit = merits[best];
    merits.fill(f64::NEG_INFINITY);
    merits[best] = merit;
    merit
}

/// The test for the first cut along `order` that has this merit.
#[inline(always)]
fn test_at(feature: usize, order: Order<'_>, merits: &[f64], merit: f64) -> Test {
    let has_it = |run: &[f64]| run.iter().fold(false, |found, &it| found | (it == merit));
    let passed = 16 * merits.chunks_exact(16).take_while(|run| !has_it(run)).count();
    let first = passed + merits[passed..].iter().take_while(|&&it| it != merit).count();
    match order {
        Order::Ascending { missing_left } => {
            // Empty bins repeat the merit. Their middle is the best guess for rows to come.
            let gap = merits[first + 1..].iter().take_while(|&&it| it == merit).count();
            let last = merits.len() - 1;

            // A cut that parts the missing values from the rest does so for any value to come.
            let is_apart = first == MISSING_BIN || first + gap == last;
            let bin = if is_apart { last } else { first + gap / 2 };
            Test { feature, left: Left::UpTo(bin as u16), missing_left: missing_left && !is_apart }
        }
        Order::Levels(order) => {
            let mut bins = order[..=first].to_vec();
            bins.sort_unstable();
            let missing_left = usize::from(bins[0]) == MISSING_BIN;
            bins.drain(..usize::from(missing_left));
            Test { feature, left: Left::Bins(bins), missing_left }
        }
    }
}
