//! One boosting round: its trees are opened, grown a layer at a time, and stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use sapwood_core::{Result, threads};

use super::open_tree::OpenTree;
use super::{Grower, dropout};
use crate::GrowPolicy;
use crate::protocol::{Answer, Finding, Orders, Query, Shard, Step, Work};
use crate::split::TreeFeatures;

pub(super) struct Round {
    pub trees: Vec<OpenTree>,
    layer: u32,
    /// The positions of the ensemble's trees that are left out.
    dropped: Vec<usize>,
    /// The features that the ensemble and these trees split on, if their number is capped.
    used: BTreeSet<usize>,
}

impl Grower {
    pub(super) fn open_round(&self, shard: &mut dyn Shard) -> Round {
        let (plan, ensemble) = (&self.plan, &self.ensemble);
        let dropped = dropout::draw(plan, &self.layout, ensemble, self.rounds);
        self.replay(shard, &dropped, -1.0);
        shard.apply(Step::BeginRound(self.rounds));
        let is_allowed = |source| !self.is_capped(&self.used) || self.used.contains(&source);
        let open = |tree: usize| {
            let features = TreeFeatures::draw(plan, &self.layout, self.rounds, tree, is_allowed);
            let shared = dropout::share_weight(
                self.dropped_for(&dropped, tree).map(|it| ensemble.trees[it].weight),
            );
            let weight = shared.map_or(plan.params.learning_rate(), |(weight, _)| weight);
            OpenTree::new(Arc::new(features), weight, plan.shape.outputs)
        };
        let trees = (0..plan.trees()).map(open).collect();
        Round { trees, layer: 0, dropped, used: self.used.clone() }
    }

    /// Those of the `dropped` trees that have the outputs of the round's `tree`.
    fn dropped_for(&self, dropped: &[usize], tree: usize) -> impl Iterator<Item = usize> {
        let outputs = self.plan.outputs_of(tree);
        dropped.iter().copied().filter(move |&it| self.ensemble.trees[it].outputs == outputs)
    }

    fn replay(&self, shard: &mut dyn Shard, trees: &[usize], sign: f64) {
        if !trees.is_empty() {
            let ensemble = &self.ensemble;
            let replayed =
                |&it: &usize| dropout::replayed(&self.layout, ensemble, &ensemble.trees[it], sign);
            shard.apply(Step::Replay(threads::map(trees, replayed)));
        }
    }

    fn is_capped(&self, used: &BTreeSet<usize>) -> bool {
        self.plan.params.max_features_used.is_some_and(|cap| used.len() >= cap as usize)
    }

    /// Grows one layer of each open tree, and returns whether all are now closed.
    pub(super) fn grow_layer(
        &mut self,
        shard: &mut dyn Shard,
        round: &mut Round,
        learning_rate: Option<f64>,
    ) -> Result<bool> {
        let plan = Arc::clone(&self.plan);
        let was_capped = self.is_capped(&round.used);
        let chosen = self.choose_splits(shard, round)?;
        let just_capped = self.is_capped(&round.used) && !was_capped;
        // For each tree that this layer grows, the share of their steps that its leaves take.
        let mut shares = Vec::with_capacity(round.trees.len());
        for (tree, (chosen, was_refused)) in round.trees.iter_mut().zip(chosen) {
            if tree.is_closed {
                shares.push(None);
                continue;
            }
            if tree.layers == 0 || !plan.params.layer_by_layer() {
                tree.weight = learning_rate.unwrap_or(tree.weight);
            }
            let share = learning_rate.map_or(1.0, |rate| rate / tree.weight);
            shares.push(Some(share));
            // A tree that only lost its features to the cap tries again with the others.
            let is_stuck = chosen.is_empty() && !was_refused;
            tree.attempts += 1;
            if tree.counts() || !chosen.is_empty() {
                tree.add_layer(&plan, &self.layout, chosen, share);
            }
            let has_layers = plan.params.grow_policy() != GrowPolicy::Leafwise;
            if is_stuck
                || tree.room(&plan) == 0
                || has_layers && tree.layers == plan.params.max_depth()
            {
                tree.close(&plan);
            }
            if just_capped {
                tree.features =
                    Arc::new(tree.features.restrict(|source| round.used.contains(&source)));
            }
            if just_capped || plan.refreshes_each_layer() {
                tree.forget_candidates();
            }
        }
        if plan.loss.has_quantile_leaves() && !plan.is_custom {
            self.settle_leaves(shard, round, &shares)?;
        }
        if plan.params.layer_by_layer() {
            let credits = |(tree, share): (&OpenTree, &Option<f64>)| {
                if share.is_some() { tree.credits(&self.ensemble) } else { Vec::new() }
            };
            shard.apply(Step::Credit(round.trees.iter().zip(&shares).map(credits).collect()));
        }
        round.layer += 1;
        Ok(round.trees.iter().all(|tree| tree.is_closed))
    }

    /// Sets the leaves whose values are about to count from the quantiles of their residuals.
    fn settle_leaves(
        &mut self,
        shard: &mut dyn Shard,
        round: &mut Round,
        shares: &[Option<f64>],
    ) -> Result<()> {
        let plan = Arc::clone(&self.plan);
        let due = |(tree, share): (&OpenTree, &Option<f64>)| {
            let is_due = share.is_some() && (tree.is_closed || plan.params.layer_by_layer());
            if is_due { tree.filled_leaves(&plan) } else { Vec::new() }
        };
        let leaves: Vec<_> = round.trees.iter().zip(shares).map(due).collect();
        if leaves.iter().all(Vec::is_empty) {
            return Ok(());
        }
        let trees =
            leaves.iter().map(|leaves| leaves.iter().map(|leaf| leaf.0).collect()).collect();
        let Answer::Quantiles(quantiles) =
            self.ask(shard, Query::Quantiles { layer: round.layer, trees })?
        else {
            unreachable!("a shard answers what it was asked");
        };
        for (((tree, leaves), quantiles), share) in
            round.trees.iter_mut().zip(leaves).zip(quantiles).zip(shares)
        {
            for ((_, leaf), quantiles) in leaves.into_iter().zip(quantiles) {
                tree.settle(&plan, leaf, &quantiles, share.unwrap_or(1.0));
            }
        }
        Ok(())
    }

    /// For each tree, the leaves that this layer splits, with their children known, and whether
    /// the cap on features refused any.
    fn choose_splits(
        &mut self,
        shard: &mut dyn Shard,
        round: &mut Round,
    ) -> Result<Vec<(Vec<usize>, bool)>> {
        let plan = Arc::clone(&self.plan);
        // A shard may go ahead only where no choice to come can undo its work.
        let is_settled = plan.params.max_features_used.is_none() || self.is_capped(&round.used);
        let looks_ahead = self.looks_ahead && is_settled;
        let runs_ahead = looks_ahead && plan.splits_every_candidate();

        let unexamined: Vec<Vec<usize>> = round.trees.iter().map(OpenTree::unexamined).collect();
        let examine = |tree: &OpenTree, leaves: &[usize]| {
            Work::Examine(leaves.iter().map(|&leaf| tree.nodes[leaf].place(&plan)).collect())
        };
        let findings = self.consult(shard, round, runs_ahead, &unexamined, examine)?;
        for ((tree, leaves), findings) in round.trees.iter_mut().zip(unexamined).zip(findings) {
            leaves.into_iter().zip(findings).for_each(|(leaf, it)| tree.nodes[leaf].finding = it);
        }

        let mut chosen = Vec::with_capacity(round.trees.len());
        for tree in &round.trees {
            let mut leaves = tree.choose(&plan);
            let wanted = leaves.len();
            if !is_settled {
                leaves.retain(|&leaf| {
                    let test = tree.nodes[leaf].candidate().map(|candidate| &candidate.test);
                    test.map(|test| self.layout.features[test.feature].source).is_some_and(
                        |source| {
                            round.used.contains(&source)
                                || !self.is_capped(&round.used) && round.used.insert(source)
                        },
                    )
                });
            }
            let was_refused = leaves.len() < wanted;
            chosen.push((leaves, was_refused));
        }

        let to_split = |(tree, (leaves, _)): (&OpenTree, &(Vec<usize>, bool))| {
            let is_unsplit = |leaf: &usize| tree.nodes[*leaf].finding.children.is_none();
            let needed: Vec<usize> = leaves.iter().copied().filter(is_unsplit).collect();
            if needed.is_empty()
                || !looks_ahead
                || plan.params.grow_policy() != GrowPolicy::Leafwise
            {
                return needed;
            }
            // The next best leaves are likely to follow, and can share the threads now.
            let likely = tree.by_gain().into_iter().take(tree.room(&plan).div_ceil(6));
            likely.filter(is_unsplit).collect()
        };
        let unsplit: Vec<Vec<usize>> = round.trees.iter().zip(&chosen).map(to_split).collect();
        let split = |tree: &OpenTree, leaves: &[usize]| {
            let nodes = leaves.iter().map(|&leaf| &tree.nodes[leaf]);
            Work::Split(
                nodes
                    .filter_map(|node| Some((node.place(&plan), node.candidate()?.clone())))
                    .collect(),
            )
        };
        let findings = self.consult(shard, round, runs_ahead, &unsplit, split)?;
        for ((tree, leaves), findings) in round.trees.iter_mut().zip(unsplit).zip(findings) {
            let mut findings = findings.into_iter();
            for leaf in leaves {
                let pair = findings.next().zip(findings.next());
                tree.nodes[leaf].finding.children = pair.map(|pair| Box::new(pair.into()));
            }
        }
        Ok(chosen)
    }

    /// Asks the shard to do `work` on some leaves of each tree, unless there are none.
    fn consult(
        &mut self,
        shard: &mut dyn Shard,
        round: &Round,
        runs_ahead: bool,
        leaves: &[Vec<usize>],
        work: impl Fn(&OpenTree, &[usize]) -> Work,
    ) -> Result<Vec<Vec<Finding>>> {
        if leaves.iter().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let orders = |(tree, leaves): (&OpenTree, &Vec<usize>)| Orders {
            features: Arc::clone(&tree.features),
            work: work(tree, leaves),
        };
        let trees = round.trees.iter().zip(leaves).map(orders).collect();
        match self.ask(shard, Query::Grow { layer: round.layer, runs_ahead, trees })? {
            Answer::Findings(findings) => Ok(findings),
            _ => unreachable!("a shard answers what it was asked"),
        }
    }

    /// Stores the round's trees, and brings the dropped ones back.
    pub(super) fn close_round(&mut self, shard: &mut dyn Shard, round: Round) {
        let Round { trees, dropped, .. } = round;
        self.finished = trees.iter().fold(self.finished, |stats, tree| stats.with_tree(tree));
        let is_credited = self.plan.params.layer_by_layer();
        let finished =
            threads::map_if(trees.len() > 1, trees.into_iter().enumerate(), |(index, tree)| {
                let stored = tree.to_tree(&self.layout, self.rounds, self.plan.outputs_of(index));
                let credits = if is_credited { Vec::new() } else { tree.credits(&self.ensemble) };
                (tree.counts().then_some(stored), credits)
            });
        let (stored, credits): (Vec<_>, Vec<_>) = finished.into_iter().unzip();
        if !is_credited {
            shard.apply(Step::Credit(credits));
        }
        for (index, tree) in stored.into_iter().enumerate() {
            // A tree that came to nothing takes no weight from the others.
            let Some(tree) = tree else { continue };
            let sharers: Vec<usize> = self.dropped_for(&dropped, index).collect();
            let weights = sharers.iter().map(|&it| self.ensemble.trees[it].weight);
            if let Some((_, factor)) = dropout::share_weight(weights) {
                sharers.iter().for_each(|&it| self.ensemble.trees[it].weight *= factor);
            }
            self.note_features(&tree);
            self.ensemble.trees.push(tree);
        }
        self.replay(shard, &dropped, 1.0);
        self.rounds += 1;
    }
}
