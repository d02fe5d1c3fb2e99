//! What a fit that goes on from a model must share with it.

use sapwood_boost::{Directions, Params};

use crate::dataset::Resolved;
use crate::signature::Signature;
use crate::{Error, Model, Result, Task};

/// Carries the model's loss and constraints over, and refuses what could only be ignored.
pub(super) fn settle(earlier: &Model, params: &mut Params, has_custom_loss: bool) -> Result<()> {
    if !earlier.dense_members().is_empty() {
        let problem = "cannot add trees to a model with linear or MLP members; give its raw \
                       scores as the `offset` of a new fit instead";
        return Err(Error::parameter("warm_start", problem));
    }
    let (rounds, then) = (earlier.ensemble().rounds(), earlier.params());
    if let Some(wanted) = params.n_estimators.filter(|&wanted| (wanted as usize) < rounds) {
        let problem =
            format!("is {wanted}, but the model to go on from has {rounds} rounds already");
        return Err(Error::parameter("n_estimators", problem));
    }
    if earlier.has_custom_loss() && !has_custom_loss && params.objective.is_none() {
        let problem = "must be given: the model to go on from does not hold its custom loss";
        return Err(Error::parameter("objective", problem));
    }
    let fixed = ["categorical_features", "monotone_constraints", "interaction_constraints"];
    let signs = |params: &Params| params.monotone_constraints.as_ref().map(Directions::signs);
    let changes = |name: &&str| match *name {
        _ if params.get(name).is_none() => false,
        "monotone_constraints" => signs(params) != signs(then),
        _ => params.get(name) != then.get(name),
    };
    if let Some(name) = fixed.into_iter().chain(["quantile"]).find(changes) {
        return Err(Error::parameter(name, "cannot change in a warm start"));
    }
    let keeps_loss = params.objective.is_none() || params.objective == then.objective;
    let of_loss =
        ["objective", "quantile", "huber_delta", "tweedie_variance_power", "class_weight"];
    for name in fixed.into_iter().chain(of_loss.into_iter().filter(|_| keeps_loss)) {
        if let (None, Some(value)) = (params.get(name), then.get(name)) {
            params.set(name, &value)?;
        }
    }
    Ok(())
}

/// The model's signature, with the offset columns that the new data names.
pub(super) fn signature(earlier: &Signature, task: Task, data: &Resolved<'_>) -> Result<Signature> {
    let problem = if earlier.task != task {
        format!("cannot turn a {} model into a {task} one", earlier.task)
    } else if earlier.offset.is_none() && !data.offsets.is_empty() {
        "cannot add an offset to a model that was fitted without one".into()
    } else if earlier.absent_is_missing() && data.table.sparse().is_some() {
        "cannot take sparse data for a model from XGBoost, whose trees take absent entries for \
         missing; give a dense matrix with NaN in their place"
            .into()
    } else {
        let named = Some(data.offset_names.clone()).filter(|names| !names.is_empty());
        return Ok(Signature { offset: named.or(earlier.offset.clone()), ..earlier.clone() });
    };
    Err(Error::parameter("warm_start", problem))
}
