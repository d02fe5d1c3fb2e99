use sapwood::custom::{self, CustomLoss, CustomMetric, Derivatives, Labels};
use sapwood::ndarray::{Array2, ArrayView2};
use sapwood::{
    ClassWeights, ColumnRef, Dataset, Directions, Error, Fit, Model, Objective, Params, Quantiles,
    Task, Value,
};

use crate::{ROWS, classification, regression, rounds, trees};

fn reloaded(model: &Model) -> Model {
    Model::from_bytes(&model.to_bytes()).unwrap()
}

#[test]
fn an_objective_settles_the_task_and_survives_the_file() {
    let table = trees();
    for (objective, task) in [
        (Objective::Huber, Task::Regression),
        (Objective::Tweedie, Task::Regression),
        (Objective::Cox, Task::Regression),
        (Objective::LambdaMart, Task::Ranking),
        (Objective::Pairwise, Task::Ranking),
    ] {
        let data = Dataset::new(&table).target("height").group("species");
        let params = Params { objective: Some(objective), ..rounds(3) };
        let model = Fit::new(data).params(params).run().unwrap();
        let loaded = reloaded(&model);
        assert_eq!((loaded.task(), loaded.group()), (task, Some("species")));
        assert_eq!(loaded.predict(&table).unwrap(), model.predict(&table).unwrap());
        assert!(loaded.evaluate(&Dataset::new(&table)).unwrap()[0].1 > 0.0);
    }
}

#[test]
fn an_offset_moves_every_quantile_and_interval() {
    let (table, shift) = (trees(), vec![100.0; ROWS]);
    let params = Params { quantile: Some(Quantiles::Several(vec![0.1, 0.9])), ..rounds(5) };
    let model = regression(&table, params).run().unwrap();
    assert!(matches!(model.predict_interval(&table, 0.9), Err(Error::Uncalibrated)));
    let model = reloaded(&model.calibrate(&Dataset::new(&table)).unwrap());
    let moved = model.predict_interval(Dataset::new(&table).offset(&shift), 0.9).unwrap();
    let change = moved - model.predict_interval(&table, 0.9).unwrap();
    assert!(change.dim() == (ROWS, 2) && change.iter().all(|it| (it - 100.0).abs() < 1e-9));
}

#[test]
fn constraints_keep_the_callers_spelling() {
    let table = trees();
    // `site` is two features, of which the first raises the height.
    let falling = Directions::ByColumn(vec![(ColumnRef::Name("site".into()), -1)]);
    let params = Params { monotone_constraints: Some(falling.clone()), ..rounds(60) };
    let share = |model: &Model| model.feature_importances()[4];
    let model = reloaded(&regression(&table, params).run().unwrap());
    assert_eq!(model.effective_params().monotone_constraints, Some(falling));
    assert!(share(&model) < 0.1 * share(&regression(&table, rounds(60)).run().unwrap()));
}

#[test]
fn a_class_without_weight_is_never_predicted() {
    let table = trees();
    let weights = ClassWeights::ByLabel(vec![(Value::Text("mid".into()), 0.0)]);
    let model = classification(&table, Params { class_weight: Some(weights), ..rounds(5) });
    let classes = model.run().unwrap().predict(&table).unwrap().into_classes().unwrap();
    assert!(classes.contains(&0) && !classes.contains(&1));
}

/// Squared error against twice the target, and the mean prediction.
#[derive(Debug)]
struct Doubled;

impl CustomLoss for Doubled {
    fn derivatives(
        &self,
        scores: ArrayView2<'_, f64>,
        labels: &Labels<'_>,
    ) -> custom::Result<Derivatives> {
        let error = |at: (usize, usize)| scores[at] - 2.0 * labels.targets[0][at.0];
        let gradients = Array2::from_shape_fn(scores.dim(), error);
        Ok(Derivatives { gradients, hessians: Array2::ones(scores.dim()) })
    }
}

impl CustomMetric for Doubled {
    fn name(&self) -> String {
        "mean".into()
    }

    fn is_maximised(&self) -> bool {
        true
    }

    fn evaluate(&self, predictions: ArrayView2<'_, f64>, _: &Labels<'_>) -> custom::Result<f64> {
        predictions.mean().ok_or_else(|| custom::Error::Custom("no rows".into()))
    }
}

#[test]
fn custom_losses_and_metrics_reach_fits_and_folds() {
    let table = trees();
    let mean = table.column("height").unwrap().numbers().unwrap().iter().sum::<f64>() / ROWS as f64;
    let mut fit = regression(&table, rounds(20)).custom_loss(Doubled).custom_metric(Doubled);
    let scores = fit.cross_validate(3).unwrap().pop().unwrap();
    assert_eq!((&*scores.metric, scores.values.len()), ("mean", 3));
    assert!((scores.mean() - 2.0 * mean).abs() < 0.3);

    let model = reloaded(&fit.validation(Dataset::new(&table)).run().unwrap());
    assert!(model.has_custom_loss());
    assert!((model.describe().held_out[1].value - 2.0 * mean).abs() < 0.1);
}
