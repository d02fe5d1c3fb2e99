//! The shard that works on a site's rows with threads, and merges what it finds with its peers'.

mod explorer;
mod lockstep;
mod residuals;
pub(crate) mod rows;
mod scores;
pub(crate) mod state;

use std::sync::{Arc, PoisonError};

use explorer::{Explorer, Leaf, Leaves, pieces};
use rows::{Divider, RowSet};
use sapwood_core::loss::{Curvature, JointLoss, Loss};
use sapwood_core::random::Purpose;
use sapwood_core::simd::{self, Level};
use sapwood_core::site::Site;
use sapwood_core::{Cancel, Link, Result, threads};
use state::{BlockState, Refresh};

use crate::bins::{Binned, Block};
use crate::dataset::Dataset;
use crate::histogram::{Extent, GroupSelection, Pools, Scale, Shape, Summer, select};
use crate::plan::Plan;
use crate::protocol::{Answer, Finding, Orders, Path, Query, Shard, Stamped, Step};
use crate::split::{Penalties, Scorer, Searcher};

pub(crate) struct SiteShard {
    level: Level,
    plan: Arc<Plan>,
    binned: Arc<Binned>,
    site: Site,
    states: Vec<BlockState>,
    /// The rows that trees may be grown from.
    training: RowSet,
    /// Their number at all peers.
    training_rows: usize,
    /// Held-out training rows and validation rows.
    held: RowSet,
    /// Two samples of the training rows, for a loss that looks at its residuals.
    samples: [RowSet; 2],
    /// A loss that takes its derivatives at once, with all the training table's rows.
    joint: Option<(JointLoss, RowSet)>,
    /// The training table's rows of positive weight, which bound every sum.
    live_rows: usize,
    bias: Vec<f64>,
    round: u32,
    trees: Vec<Leaves>,
    /// One for each tree of a round while the derivatives match the scores, else empty.
    scorers: Vec<Scorer>,
    pools: Pools,
    cancel: Cancel,
}

impl SiteShard {
    /// `held_out` marks the training rows that are only measured; it may be empty.
    pub fn new(
        plan: &Arc<Plan>,
        dataset: &Dataset<'_>,
        held_out: &[bool],
        cancel: &Cancel,
    ) -> Self {
        let (binned, weights) = (&dataset.binned, dataset.weights.as_deref().map(|it| &**it));
        let (problem, level) = (dataset.problem, simd::level());
        let is_live = |row: usize| weights.is_none_or(|weights| weights[row] > 0.0);
        let is_held_out = |row: usize| held_out.get(row).is_some_and(|&held| held);
        let in_table = |block: &Block| block.validation_set.is_none();
        let training =
            RowSet::of(binned, |block, row| in_table(block) && is_live(row) && !is_held_out(row));
        let site = dataset.site();
        let training_rows = site.total(training.len());
        let samples = plan.loss.settling_quantile(0).map(|_| {
            let key = plan.key(Purpose::ResidualSample, 0);
            let share = |rows: usize| rows as f64 / training_rows as f64;
            residuals::SAMPLE_ROWS.map(|it| {
                training.left_of(&Divider::by_chance(level, binned, site, key, share(it)))
            })
        });
        let (custom, labels) = (problem.custom_loss.as_ref(), &problem.training.labels);
        let joint = JointLoss::new(&plan.loss, custom, labels, |row| !is_held_out(row));
        Self {
            level,
            states: threads::map(&binned.blocks, |block| {
                BlockState::new(
                    block,
                    plan.outputs,
                    &problem.set(block.validation_set).labels,
                    weights,
                )
            }),
            site: site.clone(),
            training,
            training_rows,
            samples: samples.unwrap_or_default(),
            joint: joint.map(|joint| (joint, RowSet::of(binned, |block, _| in_table(block)))),
            held: RowSet::of(binned, |block, row| {
                block.validation_set.is_some() || is_held_out(row)
            }),
            live_rows: site.total((0..labels.rows()).filter(|&row| is_live(row)).count()),
            bias: vec![0.0; plan.outputs],
            round: 0,
            trees: Vec::new(),
            scorers: Vec::new(),
            pools: Pools::new(&binned.layout, plan.shape, site),
            cancel: cancel.clone(),
            plan: Arc::clone(plan),
            binned: Arc::clone(binned),
        }
    }

    fn begin_round(&mut self, round: u32) {
        let share = self.plan.params.subsample();
        let [rows, skipped] = if share < 1.0 {
            let key = self.plan.key(Purpose::RowSample, round);
            let divider = Divider::by_chance(self.level, &self.binned, &self.site, key, share);
            self.training.clone().divide(&divider, share > 0.5)
        } else {
            [self.training.clone(), RowSet::default()]
        };
        self.trees.clear();
        let roots = std::iter::repeat_n((rows, [skipped, self.held.clone()]), self.plan.trees());
        let root = |(rows, riders)| [(Path::ROOT, Leaf { rows, riders, ..Leaf::default() })];
        self.trees.extend(roots.map(|rows| Leaves::new(root(rows).into())));
        self.round = round;
    }

    /// Takes every row's derivatives, and returns the scorer of each tree of this `shape`.
    fn refresh(&mut self, shape: Shape) -> Result<Vec<Scorer>> {
        let derive = |(joint, rows): &(JointLoss, RowSet)| {
            joint.derivatives(self.read(rows, None, Link::Identity).view())
        };
        let (given, spreads) = (self.joint.as_ref().map(derive).transpose()?, &self.spreads());
        let (level, plan, site, bias) = (self.level, &*self.plan, &self.site, &self.bias);
        let refresh = Refresh { level, plan, site, shape, bias, spreads, given: given.as_ref() };
        let mut extents = vec![Extent::default(); refresh.lanes()];
        for part in threads::map(&mut self.states, |state| state.refresh(&refresh)) {
            extents.iter_mut().zip(part).for_each(|(extent, part)| extent.merge(part));
        }
        site.combine(&mut extents, Extent::merge);
        if !extents.iter().all(|extent| extent.is_finite()) {
            return Err(crate::model::diverged());
        }
        let scorer = |extents: &[Extent]| {
            let scale = Scale::new(extents, self.live_rows);
            Scorer::new(shape, scale, self.plan.unit, Penalties::new(&self.plan))
        };
        Ok(extents.chunks(shape.lanes()).map(scorer).collect())
    }

    fn summer<'a>(
        &'a self,
        tree: usize,
        scorer: &'a Scorer,
        selection: &'a [GroupSelection],
    ) -> Summer<'a> {
        Summer {
            level: self.level,
            layout: &self.binned.layout,
            pools: &self.pools,
            selection,
            shape: scorer.shape,
            scale: &scorer.scale,
            first_plane: tree * scorer.shape.planes,
            rows: self.live_rows,
            shares_work: true,
        }
    }

    fn totals(&mut self) -> Result<Vec<[f64; 2]>> {
        self.scorers.clear();
        // A loss with straight stretches starts at its quantile, where all but Huber's also end.
        let has_moved =
            matches!(self.plan.loss, Loss::Huber(_)) && self.bias.iter().any(|&it| it != 0.0);
        let jump = |output| Some([-self.settling_step(output)?, 1.0]);
        if !has_moved
            && !self.plan.is_custom
            && let Some(jumps) = (0..self.plan.outputs).map(jump).collect()
        {
            return Ok(jumps);
        }
        let scorers = self.refresh(Shape::new(1, Curvature::Bias))?;
        let nothing = select(&self.binned.layout, |_| false);
        let pieces = pieces(&self.binned, &self.states, self.training.segments());
        let mut sums = threads::map(scorers.iter().enumerate(), |(output, scorer)| {
            let sums = self.summer(output, scorer, &nothing).sum(&pieces, None).1;
            [sums[0], sums[1]]
        });
        self.site.add(sums.as_flattened_mut());
        Ok(scorers.iter().zip(sums).map(|(scorer, sums)| scorer.derivatives(&sums, 0)).collect())
    }

    fn grow(
        &mut self,
        layer: u32,
        runs_ahead: bool,
        trees: Vec<Orders>,
    ) -> Result<Vec<Vec<Finding>>> {
        if self.scorers.is_empty() {
            self.scorers = self.refresh(self.plan.shape)?;
            for leaves in &mut self.trees {
                let leaves = leaves.get_mut().unwrap_or_else(PoisonError::into_inner);
                leaves.values_mut().for_each(|leaf| leaf.summed = None);
            }
        }
        let params = &self.plan.params;
        let batch = params.examples_per_layer.map(|wanted| {
            let share = f64::from(wanted) / (self.training_rows as f64 * params.subsample());
            let key = self.plan.key(Purpose::LayerRows, self.round).with(layer.into());
            Divider::by_chance(self.level, &self.binned, &self.site, key, share)
        });
        let (features, work): (Vec<_>, Vec<_>) =
            trees.into_iter().map(|orders| (orders.features, orders.work)).unzip();
        let explorer = |tree: usize| Explorer {
            plan: &self.plan,
            binned: &self.binned,
            states: &self.states,
            summer: self.summer(tree, &self.scorers[tree], &features[tree].selection),
            searcher: Searcher {
                level: self.level,
                layout: &self.binned.layout,
                scorer: &self.scorers[tree],
                constraints: &self.plan.constraints,
                random_cuts: None,
                shares_work: true,
            },
            features: &features[tree],
            leaves: &self.trees[tree],
            batch: batch.as_ref(),
            layer,
            runs_ahead: runs_ahead && !self.site.is_shared(),
            is_alone: !self.site.is_shared(),
            cancel: &self.cancel,
        };
        let findings = if self.site.is_shared() {
            lockstep::run(&self.site, &Vec::from_iter((0..work.len()).map(explorer)), work)
        } else {
            threads::map_if(work.len() > 1, work.into_iter().enumerate(), |(tree, work)| {
                if self.cancel.is_requested() { Vec::new() } else { explorer(tree).run(work) }
            })
        };
        self.cancel.check().map(|()| findings)
    }
}

impl Shard for SiteShard {
    fn apply(&mut self, step: Step) {
        match step {
            Step::BeginRound(round) => return self.begin_round(round),
            Step::Bias(bias) => self.bias = bias,
            Step::Credit(credits) => self.credit(&credits),
            Step::Replay(trees) => self.replay(&trees),
        }
        self.scorers.clear();
    }

    fn ask(&mut self, stamp: u64, query: Query) -> Result<Vec<Stamped>> {
        let answer = match query {
            Query::Quantiles { layer, trees } => {
                Answer::Quantiles(self.leaf_quantiles(layer, &trees))
            }
            Query::Totals => Answer::Totals(self.totals()?),
            Query::Grow { layer, runs_ahead, trees } => {
                Answer::Findings(self.grow(layer, runs_ahead, trees)?)
            }
        };
        Ok(vec![Stamped { stamp, answer }])
    }
}
