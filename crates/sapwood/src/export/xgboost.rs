//! XGBoost's trees read only the columns, so derived features must be put in their terms.

use std::collections::HashMap;

use ndarray::Array1;
use sapwood_boost::{Ensemble, Rule, Split};
use sapwood_core::{Column, Features};
use sapwood_encode::Derivation;
use sapwood_foreign::{Exportable, Exported};

use super::ExportFormat;
use crate::layout::Layout;
use crate::{Model, Result};

pub(super) fn export(model: &Model) -> Result<Exported> {
    let signature = model.signature();
    let task = signature.engine_task();
    let exported = sapwood_foreign::write_xgboost(&Exportable {
        schema: model.schema(),
        task,
        classes: model.classes(),
        loss: &model.effective_params().loss(task)?,
        ensemble: &on_columns(model)?,
        absent_is_missing: signature.absent_is_missing(),
    });
    let mut exported = exported.map_err(|error| match error {
        sapwood_foreign::Error::Unsupported(what) => ExportFormat::XgBoost.refuse(what),
        other => ExportFormat::XgBoost.refuse(other.to_string()),
    })?;
    if model.offset().is_some() {
        exported.notes.push("XGBoost needs the model's offset as `base_margin`".into());
    }
    Ok(exported)
}

/// The trees, with each threshold on a statistic of one category as the set of levels below it.
fn on_columns(model: &Model) -> Result<Ensemble> {
    let (layout, own) = (Layout::new(model.schema()), model.schema().feature_count());
    // For each such feature, its category and its value at each level and then at a missing one.
    let mut tables = HashMap::new();
    for (derivation, features) in model.signature().derived.placed(own) {
        if let (Derivation::Statistics(_), &[source]) = (derivation, derivation.sources()) {
            let levels = layout.levels(source).unwrap_or(0);
            let every = Column::Levels { codes: Array1::from_iter(0..=levels).into(), levels };
            let mut columns = Vec::new();
            derivation.apply(|_| &every, &mut columns);
            for (feature, column) in features.zip(columns) {
                tables.insert(feature, (source, Features::new(every.rows(), vec![column], None)?));
            }
        }
    }

    let mut ensemble = Ensemble { features: own, ..model.ensemble().clone() };
    let nodes = ensemble.trees.iter_mut().flat_map(|tree| &mut tree.nodes);
    let splits = nodes.filter_map(|node| Some(&mut node.branch.as_mut()?.split));
    for split in splits.filter(|split| split.feature as usize >= own) {
        let Some((source, table)) = tables.get(&(split.feature as usize)) else {
            let name = &model.derived_features()[split.feature as usize - own];
            return Err(ExportFormat::XgBoost.refuse(format!(
                "the derived feature `{name}` (a fit with `n_estimators` derives none)"
            )));
        };
        let (on_table, missing) = (Split { feature: 0, ..split.clone() }, table.rows() - 1);
        let left = (0..missing).filter(|&level| on_table.sends_left(table, level));
        split.rule = Rule::Levels(left.map(|level| level as u32).collect());
        (split.feature, split.missing_left) = (*source as u32, on_table.sends_left(table, missing));
    }
    Ok(ensemble)
}
