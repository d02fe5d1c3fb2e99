//! XGBoost's objectives, in both directions.

use sapwood_boost::{Objective, Quantiles};
use sapwood_core::loss::Loss;
use sapwood_core::math::ln;
use sapwood_core::{Link, Task};
use serde_json::{Value, json};

use super::document;
use crate::error::number;
use crate::goal::Goal;
use crate::{Error, Result};

/// From here on XGBoost sorts each row's quantiles, and stores level names beyond ASCII whole.
pub(super) const VERSION: [u32; 3] = [3, 4, 0];

/// One number, or several in brackets.
pub(super) fn numbers(text: &str, name: &str) -> Result<Vec<f32>> {
    text.trim_matches(['[', ']', '(', ')']).split(',').map(|item| number(item, name)).collect()
}

/// The `f64` that is spelt like a parameter that XGBoost holds in 32 bits.
fn as_typed(parameter: f32) -> f64 {
    parameter.to_string().parse().unwrap_or(parameter.into())
}

/// Turns a base score into a raw score.
type ToRaw = fn(f32) -> f64;

/// What the outputs and the base score mean.
pub(super) fn read(
    objective: &document::Objective,
    version: [u32; 3],
    outputs: usize,
) -> Result<(Goal, ToRaw)> {
    let same: ToRaw = f64::from;
    let log: ToRaw = |mean| ln(mean.into());
    let logit: ToRaw = match version < [3, 2, 0] {
        true => |probability| -ln((1.0 / probability - 1.0).into()),
        false => |probability| -ln((1.0 / probability.clamp(1e-6, 1.0 - 1e-6) - 1.0).into()),
    };
    let parameter = |settings: &document::Settings, name: &str| {
        let values = numbers(settings.get(name)?, name).ok()?;
        Some(values.into_iter().map(as_typed).collect::<Vec<_>>())
    };
    Ok(match objective.name.as_str() {
        "reg:squarederror" | "reg:linear" => (Goal::new(Objective::SquaredError), same),
        "reg:absoluteerror" => (Goal::new(Objective::AbsoluteError), same),
        "reg:squaredlogerror" | "reg:pseudohubererror" => (Goal::raw(), same),
        "reg:expectileerror" if outputs == 1 => (Goal::raw(), same),
        "reg:expectileerror" => return Err(Error::unsupported("several expectiles")),
        "reg:quantileerror" => {
            let levels = parameter(&objective.quantile_loss_param, "quantile_alpha");
            let quantiles = match levels.filter(|levels| levels.len() == outputs) {
                Some(levels) if outputs == 1 => Some(Quantiles::One(levels[0])),
                // Quantiles that may cross are no more than several targets.
                levels => levels.filter(|_| version >= VERSION).map(Quantiles::Several),
            };
            (Goal::quantile(quantiles), same)
        }
        "count:poisson" => (Goal::new(Objective::Poisson), log),
        "reg:gamma" => (Goal::new(Objective::Gamma), log),
        "reg:tweedie" => {
            let power = parameter(&objective.tweedie_regression_param, "tweedie_variance_power");
            (Goal::tweedie(power.map(|power| power[0])), log)
        }
        "survival:cox" => (Goal::new(Objective::Cox), log),
        "survival:aft" => (Goal::like(Objective::Gamma), log),
        "reg:logistic" => (Goal::new(Objective::CrossEntropy), logit),
        "binary:logistic" => (Goal::labels(), logit),
        "binary:logitraw" => (Goal::labels(), if version < [1, 3, 2] { logit } else { same }),
        "multi:softprob" | "multi:softmax" if outputs > 1 => (Goal::new(Objective::LogLoss), same),
        "rank:ndcg" | "rank:map" => (Goal::new(Objective::LambdaMart), same),
        "rank:pairwise" => (Goal::new(Objective::Pairwise), same),
        name => return Err(Error::unsupported(format!("the objective `{name:.60}`"))),
    })
}

/// The objective with the same link, and with the same loss if XGBoost has it.
pub(super) fn write(loss: &Loss, task: Task, outputs: usize) -> Value {
    let with = |name: &str, group: &str, parameter: &str, value: String| json!({"name": name, group: {parameter: value}});
    let plain = |name: &str| with(name, "reg_loss_param", "scale_pos_weight", "1".into());
    let ranking = |name: &str| json!({"name": name, "lambda_rank_param": {}});
    match *loss {
        Loss::SquaredError => plain("reg:squarederror"),
        Loss::Absolute => plain("reg:absoluteerror"),
        Loss::Huber(delta) => {
            with("reg:pseudohubererror", "pseudo_huber_param", "huber_slope", delta.to_string())
        }
        Loss::Quantile(ref levels) => {
            let levels = json!(levels[..]).to_string();
            with("reg:quantileerror", "quantile_loss_param", "quantile_alpha", levels)
        }
        Loss::Tweedie(1.0) => {
            with("count:poisson", "poisson_regression_param", "max_delta_step", "0.7".into())
        }
        Loss::Tweedie(2.0) => plain("reg:gamma"),
        Loss::Tweedie(power) => {
            let power = power.to_string();
            with("reg:tweedie", "tweedie_regression_param", "tweedie_variance_power", power)
        }
        Loss::Cox => plain("survival:cox"),
        Loss::Logistic if task == Task::Regression => plain("reg:logistic"),
        Loss::Logistic => plain("binary:logistic"),
        Loss::Softmax => {
            with("multi:softprob", "softmax_multiclass_param", "num_class", outputs.to_string())
        }
        Loss::LambdaMart => ranking("rank:ndcg"),
        Loss::Pairwise => ranking("rank:pairwise"),
    }
}

/// The base score that adds nothing to the raw scores.
pub(super) fn neutral_base_score(link: Link) -> &'static str {
    match link {
        Link::Logistic => "5E-1",
        Link::Log => "1E0",
        Link::Identity | Link::Softmax | Link::Sorted => "0E0",
    }
}
