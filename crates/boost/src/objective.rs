//! From a task, its targets and the parameters to a loss.

use std::ops::Range;

use sapwood_core::loss::{Loss, survival};
use sapwood_core::math::{exp, ln, power_of_two_below};
use sapwood_core::{Error, LabelRole, Labels, Link, Result, Task};

use crate::problem::in_set;
use crate::{Objective, Params, Problem, Quantiles};

/// The rows that the targets' typical deviation is read off.
const SAMPLE_ROWS: usize = 8192;
/// Gains are squares of the target's unit, and must stay ordinary floats.
const TARGET_RANGE: Range<f64> = 1e-100..1e100;

impl Params {
    /// The loss for a task. Huber's delta is 1 unless it is set, as it is in a fit's result.
    pub fn loss(&self, task: Task) -> Result<Loss> {
        let objective = self.objective_for(task);
        for (name, is_set, owner) in [
            ("quantile", self.quantile.is_some(), Objective::Quantile),
            ("huber_delta", self.huber_delta.is_some(), Objective::Huber),
            ("tweedie_variance_power", self.tweedie_variance_power.is_some(), Objective::Tweedie),
        ] {
            if is_set && objective != owner {
                return Err(Error::parameter(
                    name,
                    format!("needs the objective {}", owner.name()),
                ));
            }
        }
        Ok(match (objective, task) {
            (Objective::SquaredError, Task::Regression) => Loss::SquaredError,
            (Objective::AbsoluteError, Task::Regression) => Loss::Absolute,
            (Objective::Huber, Task::Regression) => Loss::Huber(self.huber_delta.unwrap_or(1.0)),
            (Objective::Quantile, Task::Regression) => {
                Loss::Quantile(self.quantile.as_ref().map_or(&[0.5][..], Quantiles::levels).into())
            }
            (Objective::Poisson, Task::Regression) => Loss::Tweedie(1.0),
            (Objective::Gamma, Task::Regression) => Loss::Tweedie(2.0),
            (Objective::Tweedie, Task::Regression) => Loss::Tweedie(self.tweedie_variance_power()),
            (Objective::CrossEntropy, Task::Regression) => Loss::Logistic,
            (Objective::Cox, Task::Regression) => Loss::Cox,
            (Objective::LogLoss, Task::Classification { classes: 3.. }) => Loss::Softmax,
            (Objective::LogLoss, Task::Classification { .. } | Task::MultiLabel) => Loss::Logistic,
            (Objective::LambdaMart, Task::Ranking) => Loss::LambdaMart,
            (Objective::Pairwise, Task::Ranking) => Loss::Pairwise,
            _ => {
                let task = match task {
                    Task::Regression => "regression",
                    Task::Classification { .. } | Task::MultiLabel => "classification",
                    Task::Ranking => "ranking",
                };
                let problem = format!("cannot be {} for {task}", objective.name());
                return Err(Error::parameter("objective", problem));
            }
        })
    }

    fn objective_for(&self, task: Task) -> Objective {
        self.objective.unwrap_or(match task {
            Task::Regression if self.quantile.is_some() => Objective::Quantile,
            Task::Regression => Objective::SquaredError,
            Task::Classification { .. } | Task::MultiLabel => Objective::LogLoss,
            Task::Ranking => Objective::LambdaMart,
        })
    }
}

/// A loss with what a problem's targets make of it.
#[derive(Clone, Debug)]
pub(crate) struct Goal {
    pub loss: Loss,
    pub outputs: usize,
    /// A power of two near the size of the scores that are to be learnt.
    pub unit: f64,
    /// A power of two near the typical differences between rows in the narrowest output.
    pub fine_unit: f64,
    /// A typical row's Hessian where that depends on the target's unit, else 1.
    pub hessian_unit: f64,
}

impl Goal {
    /// Checks the labels against the loss, and fills in the parameters that describe it.
    pub fn new(problem: &Problem<'_>, params: &mut Params) -> Result<Self> {
        let labels = &problem.training.labels;
        if *params.objective.insert(params.objective_for(problem.task)) == Objective::Huber {
            let deviations = labels.targets.iter().filter_map(|it| typical_deviation(labels, it));
            params.huber_delta =
                params.huber_delta.or_else(|| deviations.reduce(f64::max).or(Some(1.0)));
        }
        let loss = params.loss(problem.task)?;
        check_site(problem, &loss)?;
        let outputs = match (&loss, problem.task, labels.targets.len()) {
            (_, Task::Classification { classes: classes @ 3.. }, _) => classes,
            (Loss::Quantile(levels), _, 1) => levels.len(),
            (Loss::Cox, _, 1 | 2) => 1,
            (Loss::Quantile(_) | Loss::Cox, _, columns) => {
                let name = params.objective_for(problem.task).name();
                return Err(Error::parameter(
                    "objective",
                    format!("cannot be {name} for {columns} targets"),
                ));
            }
            (_, _, columns) => columns,
        };
        for (set, data) in problem.sets() {
            check_labels(&loss, outputs, &data.labels).map_err(|error| in_set(error, set))?;
        }
        if loss == Loss::Cox && !labels.live_rows().any(|row| survival(labels, row).1) {
            return Err(Error::Data(
                "every row is censored: survival needs at least one event".into(),
            ));
        }
        if !loss.has_bias() && params.center_bias == Some(true) {
            let problem = "cannot be on for a loss that only compares rows with each other";
            return Err(Error::parameter("center_bias", problem));
        }
        let has_unit = problem.task == Task::Regression
            && matches!(loss.link(), Link::Identity | Link::Sorted);
        let unit = if has_unit { target_range(labels)? } else { 1.0 };
        let deviations = labels
            .targets
            .iter()
            .filter(|_| has_unit)
            .filter_map(|it| typical_deviation(labels, it));
        let fine_unit = power_of_two_below(deviations.fold(unit, f64::min).max(TARGET_RANGE.start));
        let hessian_unit = match loss {
            Loss::Tweedie(power) => exp((2.0 - power) * ln(positive_mean(labels)?)),
            _ => 1.0,
        };
        Ok(Self { loss, outputs, unit, fine_unit, hessian_unit })
    }
}

/// Refuses what needs all rows in the memory of one process.
fn check_site(problem: &Problem<'_>, loss: &Loss) -> Result<()> {
    let (site, is_sparse) = (&problem.training.labels.site, problem.training.features.sparse());
    let is_limited = site.memory().is_some();
    let refused = [
        ("the Cox loss", *loss == Loss::Cox),
        ("a custom loss", problem.custom_loss.is_some()),
        ("sparse input", is_sparse.is_some()),
    ];
    match refused.into_iter().find(|&(_, is_used)| is_used) {
        Some((what, _)) if is_limited || site.is_shared() => {
            let place = if is_limited { "with `memory_limit`" } else { "on a cluster" };
            let reason = "it needs all rows in the memory of one process";
            Err(Error::Data(format!("{what} cannot be used {place}: {reason}")))
        }
        _ => Ok(()),
    }
}

fn check_labels(loss: &Loss, outputs: usize, labels: &Labels<'_>) -> Result<()> {
    if labels.offsets.len() > 1 && labels.offsets.len() != outputs {
        let columns = labels.offsets.len();
        return Err(Error::Data(format!("the offset has {columns} columns for {outputs} outputs")));
    }
    if let (Loss::Cox, [times, events]) = (loss, &*labels.targets) {
        let faulty = |row: &usize| times[*row] < 0.0 || events[*row] != 0.0 && events[*row] != 1.0;
        if let Some(row) = labels.live_rows().find(faulty) {
            let (column, problem) = if times[row] < 0.0 {
                (0, format!("is {}, but a time must not be negative", times[row]))
            } else {
                (1, format!("is {}, but an event must be 0 or 1", events[row]))
            };
            return Err(Error::Label {
                role: LabelRole::Target(column),
                validation_set: None,
                row,
                problem,
            });
        }
    }
    labels.check_targets(labels.rows(), |target| loss.refuses(target))
}

/// The median distance from their median of those targets that have one, over a sample.
fn typical_deviation(labels: &Labels<'_>, targets: &[f64]) -> Option<f64> {
    let median = |values: &mut [f64]| {
        (!values.is_empty())
            .then(|| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1)
    };
    let sample = labels.sample(SAMPLE_ROWS).into_iter().map(|row| targets[row]);
    let mut values = labels.site.gather(sample.collect());
    let centre = median(&mut values)?;
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    values.retain(|&distance| distance > 0.0);
    median(&mut values)
}

/// The mean target of a loss whose Hessians grow with it, and are stored as `f32`.
fn positive_mean(labels: &Labels<'_>) -> Result<f64> {
    let values =
        labels.targets.iter().flat_map(|targets| labels.live_rows().map(|row| targets[row]));
    match labels.site.sum(values) / (labels.live_count() * labels.targets.len()) as f64 {
        mean if (1e-24..1e24).contains(&mean) => Ok(mean),
        mean => Err(Error::Data(format!(
            "the target's mean is {mean:e}, but this loss needs 1e-24 to 1e24"
        ))),
    }
}

/// The largest power of two within the widest target's range, or its size if it is constant.
fn target_range(labels: &Labels<'_>) -> Result<f64> {
    let range = |targets: &[f64]| {
        let values = labels.live_rows().map(|row| targets[row]);
        let high = labels.site.largest(values.clone(), f64::MIN);
        let low = -labels.site.largest(values.map(|target| -target), f64::MIN);
        if high > low { high - low } else { high.abs() }
    };
    match labels.targets.iter().map(|targets| range(targets)).fold(0.0, f64::max) {
        0.0 => Ok(1.0),
        widest if TARGET_RANGE.contains(&widest) => Ok(power_of_two_below(widest)),
        widest => Err(Error::Data(format!(
            "the target spans {widest:e}; rescale it to between {:e} and {:e}",
            TARGET_RANGE.start, TARGET_RANGE.end
        ))),
    }
}
