//! Boosted trees and forests. All folds grow in step, so they share one number of rounds, which
//! flatters their held-out rows less than a number for each, and can stop at any time.

use ndarray::Array2;
use sapwood_boost::shared::{Bins, Forest, Growth, with_defaults};
use sapwood_boost::{Ensemble, GrowPolicy, Params, Problem, Tree};
use sapwood_core::{Cancel, Error, Result, threads};

use super::{Job, Scope, Term, Trained, stacked};
use crate::objective::add_offsets;
use crate::{Ground, Kind, Recipe};

/// A model stops growing at this many numbers, which take about 20 MB of a file.
pub(crate) const MAX_NUMBERS: usize = 3_000_000;
const MAX_ROUNDS: u32 = 20_000;
/// Boosting stops once its patience brings less than this share of the loss.
const NEGLIGIBLE: f64 = 4e-4;
/// Or less than this share of the first loss, which ends one that falls towards zero for ever.
const NEGLIGIBLE_OF_FIRST: f64 = 1e-5;
const FOREST_TREES: u32 = 100;

/// The parameters that say what is learnt or how the search runs, and so belong to no candidate.
const OF_THE_SEARCH: [&str; 14] = [
    "objective",
    "quantile",
    "huber_delta",
    "tweedie_variance_power",
    "class_weight",
    "eval_metric",
    "monotone_constraints",
    "interaction_constraints",
    "categorical_features",
    "time_budget",
    "checkpoint",
    "memory_limit",
    "scratch",
    "n_jobs",
];

/// The recipe's settings alone.
pub(crate) fn own_params(recipe: &Recipe) -> Result<Params> {
    let mut params = Params::default();
    for (name, value) in &recipe.settings {
        if OF_THE_SEARCH.contains(&name.as_str()) {
            return Err(Error::parameter(name, "must be set on the search as a whole"));
        }
        params.set(name, value)?;
    }
    Ok(params)
}

/// The recipe's settings, and the search's where it has none.
fn given_params(ground: &Ground<'_>, job: &Job) -> Result<Params> {
    let mut params = own_params(&job.recipe)?;
    params.random_state.get_or_insert(job.seed.into());
    for (name, value) in ground.params().values() {
        if params.get(name).is_none() {
            params.set(name, &value)?;
        }
    }
    Ok(params)
}

/// A model that grows a round at a time.
trait Growing: Send {
    fn grow(&mut self) -> Result<()>;
    fn trees(&self) -> &[Tree];
}

impl Growing for Growth {
    fn grow(&mut self) -> Result<()> {
        self.grow()
    }

    fn trees(&self) -> &[Tree] {
        &self.ensemble().trees
    }
}

impl Growing for Forest {
    fn grow(&mut self) -> Result<()> {
        self.grow()
    }

    fn trees(&self) -> &[Tree] {
        self.trees()
    }
}

type Opener<G> = fn(&Bins, &Problem<'_>, &Params, &[bool], &Cancel) -> Result<G>;

/// A job's models while they grow.
struct InStep<'a, G> {
    job: &'a Job,
    models: Vec<G>,
    /// The rounds that all of them have finished.
    rounds: u32,
    /// The trees of the first that are counted, and the numbers that those hold.
    size: (usize, usize),
    is_cut_short: bool,
}

impl<'a, G: Growing> InStep<'a, G> {
    fn open(ground: &Ground<'_>, job: &'a Job, params: &Params, open: Opener<G>) -> Result<Self> {
        let folds = job.folds(ground).into_iter().enumerate();
        let binned = folds.map(|(at, fold)| Ok((at, fold, ground.bins(fold, params.max_bin())?)));
        let models = threads::map(binned.collect::<Result<Vec<_>>>()?, |(at, fold, bins)| {
            let problem = ground.problem(fold, job.starts.get(at));
            open(&bins, &problem, params, ground.held_out(fold), ground.cancel())
        });
        let models = models.into_iter().collect::<Result<_>>()?;
        Ok(Self { job, models, rounds: 0, size: (0, 0), is_cut_short: false })
    }

    /// Grows up to `stride` more rounds, and says whether all models got that far. The first
    /// round ignores the deadline, and early strides are short, so that a stop loses little.
    fn advance(&mut self, stride: u32) -> Result<bool> {
        let (job, done) = (self.job, self.rounds);
        let stride = stride.min(1 + done / 8);
        let grown = threads::map(&mut self.models, |model| {
            (0..stride).try_for_each(|_| {
                if done > 0 && job.is_late() { Err(Error::Cancelled) } else { model.grow() }
            })
        });
        match grown.into_iter().collect() {
            Err(Error::Cancelled) if done > 0 => self.is_cut_short = true,
            Err(error) => return Err(error),
            Ok(()) => self.rounds += stride,
        }
        Ok(!self.is_cut_short)
    }

    fn is_full(&mut self) -> bool {
        let new = &self.models[0].trees()[self.size.0..];
        let numbers: usize = new.iter().map(|tree| 3 * tree.nodes.len() + tree.values.len()).sum();
        self.size = (self.size.0 + new.len(), self.size.1 + numbers);
        self.size.1 >= MAX_NUMBERS
    }
}

pub(super) fn boost(ground: &Ground<'_>, job: &Job) -> Result<Trained> {
    let mut params = given_params(ground, job)?;
    let is_patient = params.early_stopping_rounds.is_some();
    let stops_early = job.recipe.rounds.is_none() && (params.n_estimators.is_none() || is_patient);
    // More rows bear more rounds, unless the caller has counted them.
    let more = match job.scope {
        Scope::Whole if params.n_estimators.is_none() => 1.0 + ground.held_out_share(),
        _ => 1.0,
    };
    let found = job.recipe.rounds.map(|rounds| (f64::from(rounds) * more) as u32);
    let limit = found.or(params.n_estimators).unwrap_or(MAX_ROUNDS);
    if params.n_estimators.is_none() {
        params = with_defaults(ground.whole(), &params)?.0;
    }
    if stops_early && !is_patient {
        params.early_stopping_rounds =
            Some((2.0 / params.learning_rate()).clamp(10.0, 200.0) as u32);
    }
    let patience = params.early_stopping_rounds.unwrap_or(40);

    let mut folds = InStep::open(ground, job, &params, Growth::new)?;
    let starts = own_starts(ground, job);
    let own_scores = |models: &mut [Growth]| {
        let mut scores = stacked(&threads::map(models, |it| it.held_out_scores()));
        add_offsets(&mut scores, ground.objective().labels(), -1.0);
        scores
    };
    let (mut best, mut curve) = (None, Vec::new());
    while folds.rounds < limit && folds.advance((patience / 5).clamp(1, limit - folds.rounds))? {
        if job.scope == Scope::Whole {
            continue;
        }
        let scores = own_scores(&mut folds.models);
        let loss = ground.objective().loss(scores.view());
        let lowest = curve.last().map_or(f64::INFINITY, |&(_, lowest)| lowest);
        if !stops_early || loss < lowest {
            best = Some((folds.rounds, scores));
        }
        curve.push((folds.rounds, loss.min(lowest)));
        let earlier = curve.iter().rfind(|(rounds, _)| rounds + patience <= folds.rounds);
        let is_stale = earlier.is_some_and(|&(_, then)| {
            let (now, read) = (loss.min(lowest), |loss| ground.objective().readable(loss));
            let is_slow = then - now <= NEGLIGIBLE * then
                || read(then) - read(now) <= NEGLIGIBLE_OF_FIRST * read(curve[0].1);
            if is_patient { now >= then } else { is_slow }
        });
        if stops_early && (is_stale || params.n_estimators.is_none() && folds.is_full()) {
            break;
        }
    }

    // Dropout reweighs earlier trees, so only its last state exists.
    let (rounds, scores) = match best {
        Some((rounds, scores)) if params.dropout() == 0.0 => (rounds, Some(scores)),
        _ => (folds.rounds, None),
    };
    let is_averaged = params.average_last_rounds.is_some() || params.average_last_share.is_some();
    let scores = scores.filter(|_| !is_averaged);
    let scores = scores.map(|scores| starts.iter().fold(scores, |scores, start| scores - start));
    let finish = |model: Growth| {
        let last = model.rounds();
        model.finish(if params.dropout() > 0.0 { last } else { rounds })
    };
    let ensembles = threads::map(folds.models, finish).into_iter().collect::<Result<_>>()?;
    Ok(Trained {
        kept_share: f64::from(rounds) / f64::from(folds.rounds),
        is_cut_short: folds.is_cut_short,
        ..trained(ground, job, &params, rounds, ensembles, scores)?
    })
}

/// The job's starting scores for the held-out rows of each fold in turn.
fn own_starts(ground: &Ground<'_>, job: &Job) -> Option<Array2<f64>> {
    let parts = job.folds(ground).into_iter().zip(&job.starts);
    let parts: Vec<_> = parts.map(|(fold, start)| ground.held_out_part(fold, start)).collect();
    (!parts.is_empty()).then(|| stacked(&parts))
}

pub(super) fn plant(ground: &Ground<'_>, job: &Job) -> Result<Trained> {
    let mut params = given_params(ground, job)?;
    let is_extreme = job.recipe.kind == Kind::ExtraTrees;
    let share_for_one = 1.0 / ground.whole().training.features.count() as f64;
    // Leaves are large enough for all the trees to fit in the size that a model may have.
    let leaves = MAX_NUMBERS / FOREST_TREES as usize / (2 * (3 + ground.outputs()));
    let leaf_rows = (ground.live_rows() / (2 * leaves.max(8))).max(2);
    if params.max_leaves.is_none() && params.grow_policy != Some(GrowPolicy::Oblivious) {
        params.max_depth.get_or_insert(30);
    }
    params.min_child_samples.get_or_insert(leaf_rows as u32);
    params.min_child_weight.get_or_insert(0.0);
    params.reg_lambda.get_or_insert(0.0);
    params.leaf_smoothing.get_or_insert(2.0);
    params.random_cuts.get_or_insert(is_extreme.into());
    params.subsample.get_or_insert(if is_extreme { 1.0 } else { 0.63 });
    params
        .colsample_bynode
        .get_or_insert(share_for_one.sqrt().max([0.33, 0.7][usize::from(is_extreme)]));

    let counted = job.recipe.rounds.or(params.n_estimators);
    let limit = counted.unwrap_or(FOREST_TREES);
    let mut folds = InStep::open(ground, job, &params, Forest::new)?;
    while folds.rounds < limit && folds.advance(4.min(limit - folds.rounds))? {
        if counted.is_none() && folds.is_full() {
            break;
        }
    }
    let trees = folds.rounds;
    let ensembles = threads::map(folds.models, |forest| forest.finish(trees));
    let ensembles = ensembles.into_iter().collect::<Result<_>>()?;
    Ok(Trained {
        is_cut_short: folds.is_cut_short,
        ..trained(ground, job, &params, trees, ensembles, None)?
    })
}

/// Without `scores`, the ensembles predict their held-out rows.
fn trained(
    ground: &Ground<'_>,
    job: &Job,
    params: &Params,
    rounds: u32,
    ensembles: Vec<Ensemble>,
    scores: Option<Array2<f64>>,
) -> Result<Trained> {
    // A leaf value that enters with a small weight can fit only that share of its rows' noise.
    let freedom = |tree: &Tree| tree.weight * (tree.leaves() * tree.outputs.len()) as f64;
    let freedom: f64 = ensembles[0].trees.iter().map(freedom).sum();
    let settings = params.values().filter(|(name, _)| !OF_THE_SEARCH.contains(name));
    let recipe = Recipe {
        rounds: Some(rounds),
        settings: settings.map(|(name, value)| (name.into(), value)).collect(),
        ..job.recipe.clone()
    };
    let folds = threads::map(job.folds(ground).into_iter().zip(ensembles), |(fold, ensemble)| {
        let model = Term::Trees(ensemble);
        if scores.is_some() || fold.is_none() {
            return Ok((model, Array2::default((0, ground.outputs()))));
        }
        let all = model.training_scores(&ground.problem(fold, None).training.features)?;
        Ok((model, ground.held_out_part(fold, &all)))
    });
    let folds = folds.into_iter().collect::<Result<_>>()?;
    let trained = Trained::new(recipe, folds, (freedom / ground.live_rows() as f64).sqrt());
    Ok(Trained { scores: scores.unwrap_or(trained.scores), ..trained })
}
