//! Carries out the grower's orders for one tree.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use sapwood_core::{Cancel, threads};

use super::rows::{Divider, RowSet, Segment};
use super::state::BlockState;
use crate::bins::Binned;
use crate::constraints::{Bounds, Place};
use crate::histogram::{Histogram, Piece, Summer, Sums, TASK_ADDITIONS};
use crate::plan::Plan;
use crate::protocol::{Finding, Path, Work};
use crate::split::{Candidate, Searcher, Summed, TreeFeatures, Values};

/// A node that the shard has not split.
#[derive(Debug, Default)]
pub(super) struct Leaf {
    /// The rows that the tree is grown from.
    pub rows: RowSet,
    /// Rows that only follow, to have their scores kept up: those left out of the round's sample,
    /// and validation rows.
    pub riders: [RowSet; 2],
    /// What the open tree has added to these rows' scores; empty for nothing.
    pub credited: Values,
    /// Kept for the node's children, for as long as the derivatives stand.
    pub summed: Option<(Histogram, Sums)>,
}

/// The leaves of one open tree.
pub(super) type Leaves = Mutex<BTreeMap<Path, Leaf>>;

/// A leaf whose rows have been divided between its children.
pub(super) struct Family {
    pub children: [Leaf; 2],
    pub smaller: usize,
    /// Whether each child will be searched, and so needs a histogram.
    pub wanted: [bool; 2],
    /// The parent's histogram, if the larger child wants what the smaller leaves of it.
    pub parent: Option<Histogram>,
}

pub(super) struct Explorer<'a> {
    pub plan: &'a Plan,
    pub binned: &'a Binned,
    pub states: &'a [BlockState],
    pub summer: Summer<'a>,
    pub searcher: Searcher<'a>,
    pub features: &'a TreeFeatures,
    pub leaves: &'a Leaves,
    /// Picks this layer's rows, if it is grown from a part of them.
    pub batch: Option<&'a Divider<'a>>,
    pub layer: u32,
    pub runs_ahead: bool,
    /// Whether it has no peers, and so may give up a histogram whenever memory is short.
    pub is_alone: bool,
    pub cancel: &'a Cancel,
}

impl Explorer<'_> {
    pub fn run(&self, work: Work) -> Vec<Finding> {
        match work {
            Work::Examine(places) => {
                let mut leaves: Vec<_> =
                    places.into_iter().map(|it| (self.take(it.path), it)).collect();
                let worthwhile = self.is_worth_sharing(leaves.iter().map(|(leaf, _)| leaf));
                self.sum_by_blocks(&mut leaves);
                self.examine_all(worthwhile, leaves)
            }
            Work::Split(orders) => {
                let taken =
                    |(place, candidate): (Place, _)| (self.take(place.path), place, candidate);
                let orders: Vec<_> = orders.into_iter().map(taken).collect();
                let worthwhile = self.is_worth_sharing(orders.iter().map(|(leaf, ..)| leaf));
                let split = |(leaf, place, candidate)| self.split(&place, leaf, &candidate);
                threads::map_if(worthwhile, orders, split).into_iter().flatten().collect()
            }
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, BTreeMap<Path, Leaf>> {
        self.leaves.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, path: Path) -> Leaf {
        self.lock().remove(&path).expect("the grower names only leaves")
    }

    fn put(&self, path: Path, mut leaf: Leaf) {
        if self.is_alone && !self.summer.pools.fits(0) || self.plan.refreshes_each_layer() {
            leaf.summed = None;
        }
        self.lock().insert(path, leaf);
    }

    fn is_worth_sharing<'l>(&self, leaves: impl ExactSizeIterator<Item = &'l Leaf>) -> bool {
        leaves.len() > 1
            && !self.is_small_oblivious_layer(leaves.len())
            && leaves.map(|leaf| self.summer.additions(leaf.rows.len())).sum::<usize>()
                > TASK_ADDITIONS
    }

    /// An oblivious layer is summed by node but searched by feature. While it is small, moving its
    /// histograms between cores costs more than a second thread gains.
    fn is_small_oblivious_layer(&self, nodes: usize) -> bool {
        let (rows, cells) = (self.summer.additions(self.summer.rows), self.summer.additions(0));
        self.plan.is_oblivious() && rows + nodes * cells < 16 * TASK_ADDITIONS
    }

    fn sum(&self, rows: &RowSet) -> (Histogram, Sums) {
        self.summer.sum(&pieces(self.binned, self.states, rows.segments()), None)
    }

    /// Sums a layer whose derivatives are new by giving each thread the blocks that it has just
    /// differentiated, unless merging would cost more than fetching rows from another core's cache.
    fn sum_by_blocks(&self, leaves: &mut [(Leaf, Place)]) {
        let (parts, blocks) = (threads::count(), self.binned.blocks.len());
        let rows: usize = leaves.iter().map(|(leaf, _)| leaf.rows.len()).sum();
        let merging = leaves.len() * parts * self.summer.additions(0);
        let applies =
            self.plan.params.layer_by_layer() && self.batch.is_none() && self.plan.trees() == 1;
        if !applies
            || parts == 1
            || blocks < parts
            || self.summer.additions(rows) < 2 * merging
            || !self.summer.pools.fits(leaves.len() * parts)
        {
            return;
        }
        let mut sums = threads::map(0..parts, |part| {
            let own = |segment: &&Segment| segment.block * parts / blocks == part;
            let summer = Summer { shares_work: false, ..self.summer };
            let sum = |(leaf, _): &(Leaf, Place)| {
                summer.sum(
                    &pieces(self.binned, self.states, leaf.rows.segments().iter().filter(own)),
                    None,
                )
            };
            leaves.iter().map(sum).collect::<Vec<_>>().into_iter()
        });
        let by_leaf = leaves
            .iter_mut()
            .map(|(leaf, _)| (leaf, sums.iter_mut().flat_map(Iterator::next).collect()));
        threads::map(by_leaf, |(leaf, parts): (_, Vec<_>)| {
            leaf.summed = parts.into_iter().reduce(|sum, part| self.summer.merge(sum, &part));
        });
    }

    pub fn ensure_summed<'l>(&self, leaf: &'l mut Leaf) -> &'l (Histogram, Sums) {
        leaf.summed.get_or_insert_with(|| match self.batch {
            Some(batch) => self.sum(&leaf.rows.left_of(batch)),
            None => self.sum(&leaf.rows),
        })
    }

    fn finding(
        &self,
        sums: &[i64],
        bounds: &Bounds,
        examined: bool,
        candidate: Option<Candidate>,
    ) -> Finding {
        let scorer = self.searcher.scorer;
        let (rows, step) = (scorer.scale.rows(sums), scorer.step(sums, bounds));
        Finding { rows, step, examined, candidate, children: None }
    }

    fn can_split(&self, path: Path, sums: &[i64]) -> bool {
        path.depth() < self.plan.params.max_depth()
            && (self.plan.is_oblivious() || self.searcher.scorer.fills(sums, 2))
    }

    fn search(&self, nodes: &[Summed<'_>], layer: u32, place: &Place) -> Vec<Candidate> {
        let features = self.features.of_node(layer, place, &self.plan.constraints);
        let cuts = self.plan.params.random_cuts();
        let random_cuts = (cuts > 0).then(|| (cuts, self.features.cut_key(layer, place)));
        let shares_work = !self.is_small_oblivious_layer(nodes.len());
        Searcher { random_cuts, shares_work, ..self.searcher }.search(nodes, &features)
    }

    pub fn examine_all(&self, worthwhile: bool, leaves: Vec<(Leaf, Place)>) -> Vec<Finding> {
        if self.plan.is_oblivious() {
            return self.examine_layer(worthwhile, leaves);
        }
        threads::map_if(worthwhile, leaves, |(mut leaf, place)| {
            let sums = self.ensure_summed(&mut leaf).1.clone();
            self.examine(&place, leaf, &sums)
        })
    }

    /// Searches a leaf, which has its histogram if it can be split.
    fn examine(&self, place: &Place, mut leaf: Leaf, sums: &[i64]) -> Finding {
        let (path, bounds) = (place.path, &place.step_bounds());
        let layer = if self.plan.refreshes_each_layer() { self.layer } else { path.depth() };
        let summed = leaf.summed.as_ref().filter(|_| self.can_split(path, sums));
        let candidate = summed.and_then(|(histogram, sums)| {
            self.search(&[Summed { histogram, sums, bounds }], layer, place).pop()
        });
        let candidate =
            candidate.filter(|it| it.gain.is_some_and(|gain| self.plan.admits(gain, 1)));
        let mut finding = self.finding(sums, bounds, true, candidate);
        match &finding.candidate {
            Some(candidate) if self.runs_ahead && !self.cancel.is_requested() => {
                finding.children = Some(Box::new(self.split(place, leaf, candidate)));
            }
            Some(_) => self.put(path, leaf),
            None => {
                leaf.summed = None;
                self.put(path, leaf);
            }
        }
        finding
    }

    /// Finds the one test of an oblivious tree's next layer.
    fn examine_layer(&self, worthwhile: bool, leaves: Vec<(Leaf, Place)>) -> Vec<Finding> {
        let (mut leaves, places): (Vec<Leaf>, Vec<Place>) = leaves.into_iter().unzip();
        let Some(first) = places.first() else { return Vec::new() };
        let bounds: Vec<_> = places.iter().map(Place::step_bounds).collect();
        let nodes =
            threads::map_if(worthwhile, leaves.iter_mut().zip(&bounds), |(leaf, bounds)| {
                let (histogram, sums) = self.ensure_summed(leaf);
                Summed { histogram, sums, bounds }
            });
        let mut candidates = self.search(&nodes, self.layer, first);
        let gains = candidates.iter().filter_map(|candidate| candidate.gain);
        if !self.plan.admits(gains.clone().sum(), gains.count()) {
            candidates.clear();
        }
        let mut candidates = candidates.into_iter();
        let findings = nodes
            .iter()
            .map(|node| self.finding(node.sums, node.bounds, true, candidates.next()))
            .collect();
        places.iter().zip(leaves).for_each(|(place, leaf)| self.put(place.path, leaf));
        findings
    }

    fn split(&self, place: &Place, leaf: Leaf, candidate: &Candidate) -> [Finding; 2] {
        let mut family = self.divide(place, leaf, candidate);
        if family.wanted.contains(&true) {
            // No node below reads the features that interaction constraints close to it.
            let source = self.binned.layout.features[candidate.test.feature].source;
            let is_open = self.plan.constraints.allows_below(place, source);
            let open = is_open.map(|it| self.features.restrict(it));
            let selection = &open.as_ref().unwrap_or(self.features).selection;
            // Only the smaller child is summed; the larger is what remains of the parent.
            let smaller = &mut family.children[family.smaller];
            let pieces = pieces(self.binned, self.states, smaller.rows.segments());
            let summer = Summer { selection, ..self.summer };
            smaller.summed = Some(summer.sum(&pieces, family.parent.as_mut()));
        }
        self.report(place, family, candidate)
    }

    pub fn divide(&self, place: &Place, leaf: Leaf, candidate: &Candidate) -> Family {
        let (paths, sums) = (place.path.children(), &candidate.children);
        let rows = sums.each_ref().map(|sums| self.summer.scale.rows(sums));
        let smaller = usize::from(rows[0] > rows[1]);
        let Leaf { rows: members, riders, credited, summed } = leaf;
        let divider = Divider::by_test(self.summer.level, self.binned, &candidate.test);
        let divide = |rows: RowSet| rows.divide(&divider, smaller == 1);
        let [[left_skipped, right_skipped], [left_held, right_held]] = riders.map(divide);
        let [left, right] = divide(members);
        let children = [(left, [left_skipped, left_held]), (right, [right_skipped, right_held])]
            .map(|(rows, riders)| Leaf { rows, riders, credited: credited.clone(), summed: None });
        let wanted = [0, 1].map(|side| {
            !self.plan.refreshes_each_layer() && self.can_split(paths[side], &sums[side])
        });
        let parent = summed.map(|(histogram, _)| histogram).filter(|_| wanted[1 - smaller]);
        Family { children, smaller, wanted, parent }
    }

    /// Reports on a family whose `parent` has had the smaller child taken away.
    pub fn report(&self, place: &Place, family: Family, candidate: &Candidate) -> [Finding; 2] {
        let (paths, sums) = (place.path.children(), &candidate.children);
        let Family { mut children, smaller, wanted, parent } = family;
        if let Some(rest) = parent {
            children[1 - smaller].summed = Some((rest, sums[1 - smaller].clone()));
        }
        let bounds = place.step_bounds();
        if self.plan.refreshes_each_layer() || self.plan.is_oblivious() {
            paths.into_iter().zip(children).for_each(|(path, leaf)| self.put(path, leaf));
            return sums.each_ref().map(|sums| self.finding(sums, &bounds, false, None));
        }
        let [left, right] = sums.each_ref().map(|sums| self.searcher.scorer.step(sums, &bounds));
        let places = self.plan.constraints.children(
            &self.binned.layout,
            place,
            &candidate.test,
            [&left, &right],
        );
        let report = |side: usize, mut leaf: Leaf| {
            if wanted[side] {
                self.ensure_summed(&mut leaf);
            }
            self.examine(&places[side], leaf, &sums[side])
        };
        let layers_below = self.plan.params.max_depth() - paths[0].depth();
        let effort = self.summer.additions(children[smaller].rows.len()) * layers_below as usize;
        let worthwhile = self.runs_ahead && wanted == [true; 2] && effort > TASK_ADDITIONS;
        let [left, right] = children;
        threads::join_if(worthwhile, || report(0, left), || report(1, right)).into()
    }
}

/// The rows of a set, block by block, with what the kernels need of each block.
pub(super) fn pieces<'a>(
    binned: &'a Binned,
    states: &'a [BlockState],
    segments: impl IntoIterator<Item = &'a Segment>,
) -> Vec<Piece<'a>> {
    let piece = |segment: &'a Segment| Piece {
        block: &binned.blocks[segment.block],
        derivatives: &states[segment.block].derivatives,
        rows: &segment.rows,
    };
    segments.into_iter().map(piece).collect()
}
