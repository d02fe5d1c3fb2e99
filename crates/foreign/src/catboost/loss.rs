//! CatBoost's losses and classes.

use sapwood_boost::{Objective, Quantiles};
use sapwood_table::Levels;
use serde_json::Value;

use crate::goal::Goal;
use crate::{Error, Result, json};

/// What the outputs mean, as the estimators' `predict` and `predict_proba` have it.
pub(super) fn goal(info: &Value, outputs: usize) -> Result<Goal> {
    let threshold = &info["binclass_probability_threshold"];
    if number(threshold).is_some_and(|threshold| threshold != 0.5) {
        return Err(Error::unsupported("a probability threshold of its own"));
    }
    let loss = &info["params"]["loss_function"];
    // A sum of models keeps only this description.
    let described =
        info["loss_function"].as_str().and_then(|text| json::parse(text.as_bytes()).ok());
    let loss = described.as_ref().filter(|_| loss.is_null()).unwrap_or(loss);
    let parameter = |name: &str| number(&loss["params"][name]);
    let has_classes = class_params(info).is_some();
    Ok(match loss["type"].as_str().unwrap_or("PythonUserDefinedPerObject") {
        "RMSE" | "MultiRMSE" | "MultiRMSEWithMissingValues" => Goal::new(Objective::SquaredError),
        "MAE" => Goal::new(Objective::AbsoluteError),
        "Quantile" => Goal::quantile(Some(Quantiles::One(parameter("alpha").unwrap_or(0.5)))),
        "Huber" => Goal::huber(parameter("delta")),
        "Poisson" => Goal::new(Objective::Poisson),
        "Tweedie" => Goal::tweedie(parameter("variance_power")),
        "Logloss" | "CrossEntropy" if outputs == 1 => Goal::new(Objective::LogLoss),
        "MultiClass" if outputs > 1 => Goal::new(Objective::LogLoss),
        "MultiLogloss" | "MultiCrossEntropy" => Goal::labels(),
        "Focal" => Goal::like(Objective::LogLoss),
        "PythonUserDefinedPerObject" if has_classes => Goal::like(Objective::LogLoss),
        "MAPE"
        | "LogCosh"
        | "Lq"
        | "Expectile"
        | "LogLinQuantile"
        | "MultiQuantile"
        | "Cox"
        | "SurvivalAft"
        | "PythonUserDefinedPerObject"
        | "PythonUserDefinedMultiTarget" => Goal::raw(),
        "PairLogit" | "PairLogitPairwise" => Goal::new(Objective::Pairwise),
        "LambdaMart" => Goal::new(Objective::LambdaMart),
        "YetiRank" | "YetiRankPairwise" | "QueryRMSE" | "QuerySoftMax" | "QueryCrossEntropy"
        | "StochasticFilter" | "StochasticRank" | "GroupQuantile" => {
            Goal::like(Objective::LambdaMart)
        }
        name => return Err(Error::unsupported(format!("the loss `{name:.60}`"))),
    })
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn class_params(info: &Value) -> Option<&Value> {
    info.get("class_params").or(info.get("multiclass_params"))
}

/// The class of each output, if the file names them.
pub(super) fn classes(info: &Value) -> Result<Option<Levels>> {
    let Some(params) = class_params(info) else { return Ok(None) };
    let list = |name: &str| params[name].as_array().map_or(&[][..], Vec::as_slice);
    let (names, labels) = (list("class_names"), list("class_to_label"));
    let class = |label: &Value| {
        let position = label.as_f64()? as usize;
        if names.is_empty() { Some(position.into()) } else { names.get(position).cloned() }
    };
    let classes = match labels {
        [] if names.is_empty() => return Ok(None),
        [] => Some(names.into()),
        _ => labels.iter().map(class).collect::<Option<Vec<Value>>>(),
    };
    let classes = classes.and_then(|classes| json::levels(&classes));
    classes.map(Some).ok_or_else(|| Error::damaged("its classes are absent or repeated"))
}
