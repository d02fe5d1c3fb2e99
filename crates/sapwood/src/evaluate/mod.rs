//! A model against rows whose targets are known: metrics, and the calibration of intervals.

mod scored;

use std::sync::Arc;

use ndarray::Array2;
use sapwood_boost::{Data, Output};
use sapwood_core::loss::Loss;
use sapwood_core::metric::{AnyMetric, Metric};
use sapwood_core::{Calibration, LabelRole, Labels, Link};
use scored::Scored;

use crate::{Blocks, Dataset, Error, Model, Result, Task};

impl Model {
    /// Measures the model by its [`Self::usual_metrics`].
    pub fn evaluate(&self, data: &Dataset<'_>) -> Result<Vec<(Metric, f64)>> {
        let metrics = self.usual_metrics()?;
        let shared: Vec<_> = metrics.iter().map(|it| Arc::new(it.clone()) as AnyMetric).collect();
        Ok(metrics.into_iter().zip(self.measure(data, &shared)?).collect())
    }

    /// The metric of the loss, the usual ones of the task, and those of `eval_metric`.
    pub fn usual_metrics(&self) -> Result<Vec<Metric>> {
        let mut metrics = Metric::defaults(self.signature().engine_task(), &self.loss()?);
        for name in self.params().eval_metric.iter().flatten() {
            let metric = self.metric(name)?;
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        Ok(metrics)
    }

    /// The metric with a name such as `auc` or `ndcg@5`, if it suits the model.
    pub fn metric(&self, name: &str) -> Result<Metric> {
        Ok(Metric::parse(name, self.signature().engine_task(), &self.loss()?)?)
    }

    /// The value of each of `metrics`: results of [`Self::metric`], or the caller's own.
    pub fn measure(&self, data: &Dataset<'_>, metrics: &[AnyMetric]) -> Result<Vec<f64>> {
        self.measure_in_blocks(data, metrics)
    }

    /// The same for rows that come in blocks, of which only predictions and labels are kept.
    pub fn measure_in_blocks(&self, data: &dyn Blocks, metrics: &[AnyMetric]) -> Result<Vec<f64>> {
        self.against(data, |predictions, labels| {
            metrics.iter().map(|metric| Ok(metric.evaluate(predictions.view(), labels)?)).collect()
        })
    }

    /// The same model, with intervals calibrated on rows that it was not trained on.
    pub fn calibrate(&self, data: &Dataset<'_>) -> Result<Self> {
        self.check_has_intervals()?;
        let calibration = self.against(data, |predictions, labels| {
            Ok(Calibration::new(predictions.view(), labels))
        })?;
        Ok(self.clone().with_calibration(Some(calibration)))
    }

    /// Whether [`Self::predict_interval`] can be used.
    pub fn is_calibrated(&self) -> bool {
        self.calibration.is_some()
    }

    /// For each row, the lower and the upper end of an interval that holds the target with the
    /// probability `coverage`, on average over rows like those of the calibration.
    pub fn predict_interval<'a>(
        &self,
        rows: impl Into<Dataset<'a>>,
        coverage: f64,
    ) -> Result<Array2<f64>> {
        self.check_has_intervals()?;
        let calibration = self.calibration.as_ref().ok_or(Error::Uncalibrated)?;
        let predictions = self.outputs(&rows.into(), Output::Linked)?;
        let intervals = Array2::from(calibration.intervals(predictions.view(), coverage)?);
        Ok(match self.ensemble().link {
            Link::Log => intervals.mapv_into(|end| end.max(0.0)),
            Link::Logistic => intervals.mapv_into(|end| end.clamp(0.0, 1.0)),
            _ => intervals,
        })
    }

    fn check_has_intervals(&self) -> Result<()> {
        let found = match (self.task(), self.targets().len()) {
            _ if self.loss()? == Loss::Cox => "a survival model".into(),
            (Task::Regression, 1) => return Ok(()),
            (Task::Regression, targets) => format!("{targets} targets"),
            (task, _) => format!("a {task} model"),
        };
        Err(Error::Data(format!("intervals are for a regression of one target, not {found}")))
    }

    pub(crate) fn loss(&self) -> Result<Loss> {
        Ok(self.effective_params().loss(self.signature().engine_task())?)
    }

    /// Hands the predictions for `data` and its labels to `compare`.
    fn against<T: Send>(
        &self,
        data: &dyn Blocks,
        compare: impl FnOnce(Array2<f64>, &Labels<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        self.threads.install(|| {
            let mut scored = Scored::default();
            data.each(&mut |block| self.score(&block.rows, &mut scored))?;
            let (predictions, labels) = scored.finish()?;
            compare(predictions, &labels)
        })
    }

    fn score(&self, data: &Dataset<'_>, scored: &mut Scored) -> Result<()> {
        let shaped = self.signature().shape(data, crate::ops::Mode::Test)?;
        let data = shaped.dataset();
        let resolved = data.resolve(self.signature().usual())?;
        if !resolved.check_weights()? {
            scored.skip(resolved.table.rows());
            return Ok(());
        }
        let encoded = self.signature().encode(&resolved)?;
        check_targets(&self.loss()?, &encoded.labels).map_err(|error| resolved.locate(error))?;
        let predictions = self.predict_labelled(&encoded, Output::Linked)?;
        scored.add(predictions, &encoded.labels, resolved.group)
    }

    pub(crate) fn predict_labelled(&self, data: &Data<'_>, output: Output) -> Result<Array2<f64>> {
        // A row without weight may hold anything, but prediction refuses such an offset.
        let mut offsets = data.labels.view().offsets;
        for column in offsets.iter_mut().filter(|it| !it.iter().all(|it| it.is_finite())) {
            column.to_mut().iter_mut().filter(|it| !it.is_finite()).for_each(|it| *it = 0.0);
        }
        Ok(self.offset_scores(&data.features, &offsets, output)?)
    }
}

/// Refuses the targets for which a loss's metrics would give a number that means nothing.
fn check_targets(loss: &Loss, labels: &Labels<'_>) -> sapwood_core::Result<()> {
    match (loss, &labels.targets[..]) {
        (Loss::Cox, [_, events]) => {
            let is_flag = |&row: &usize| events[row] == 0.0 || events[row] == 1.0;
            labels.live_rows().find(|row| !is_flag(row)).map_or(Ok(()), |row| {
                let problem = format!("is {}, but an event must be 0 or 1", events[row]);
                let role = LabelRole::Target(1);
                Err(sapwood_core::Error::Label { role, validation_set: None, row, problem })
            })
        }
        // A deviance is undefined there, and the other metrics still hold.
        (Loss::Tweedie(_), _) => Ok(()),
        _ => labels.check_targets(labels.rows(), |target| loss.refuses(target)),
    }
}
