//! A fitted model, and what it says of itself.

use std::fmt;
use std::sync::{Arc, OnceLock};

use sapwood_boost::{Curve, Ending, Ensemble, Params, Predictor, Quantiles};
use sapwood_core::Calibration;
use sapwood_core::threads::Threads;
use sapwood_table::{Level, Schema};

use crate::Task;
use crate::dense::Dense;
use crate::signature::Signature;

/// How a model was made. It holds nothing that differs between two runs of the same fit.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) given: Params,
    pub(crate) effective: Params,
    pub(crate) history: Vec<Curve>,
    pub(crate) ending: Ending,
    pub(crate) has_custom_loss: bool,
    /// Whether the last curve of the history is better where it is higher.
    pub(crate) is_maximised: bool,
    /// The `ds_id` of each validation set; empty if none had one.
    pub(crate) validation_names: Vec<String>,
    /// What a search tried.
    pub(crate) candidates: Vec<sapwood_search::Report>,
}

impl Record {
    pub(crate) fn new(given: Params) -> Self {
        let given = given.portable();
        Self {
            effective: given.clone(),
            given,
            history: Vec::new(),
            ending: Ending::Completed,
            has_custom_loss: false,
            is_maximised: false,
            validation_names: Vec::new(),
            candidates: Vec::new(),
        }
    }

    /// Adds the engine's parameters, but keeps the caller's spelling of columns.
    pub(crate) fn with(self, effective: Params) -> Self {
        let effective = Params {
            monotone_constraints: self.given.monotone_constraints.clone(),
            interaction_constraints: self.given.interaction_constraints.clone(),
            ..effective.portable()
        };
        Self { effective, ..self }
    }
}

struct Parts {
    signature: Signature,
    ensemble: Ensemble,
    record: Record,
    /// Compiled on first use: a model that is only saved or inspected never needs it.
    predictor: OnceLock<Predictor>,
}

/// A fitted model. It is immutable, cheap to clone, and usable from many threads at once.
#[derive(Clone)]
pub struct Model {
    parts: Arc<Parts>,
    pub(crate) calibration: Option<Arc<Calibration>>,
    pub(crate) dense: Arc<Dense>,
    pub(crate) threads: Threads,
}

impl Model {
    pub(crate) fn new(signature: Signature, ensemble: Ensemble, record: Record) -> Self {
        let parts = Parts { signature, ensemble, record, predictor: OnceLock::new() };
        Self {
            parts: Arc::new(parts),
            calibration: None,
            dense: Arc::default(),
            threads: Threads::All,
        }
    }

    pub(crate) fn with_calibration(self, calibration: Option<Calibration>) -> Self {
        Self { calibration: calibration.map(Arc::new), ..self }
    }

    /// The parts of a model that has just been made, and so has no clone.
    pub(crate) fn unshared(&mut self) -> (&mut Signature, &mut Record) {
        let parts = Arc::get_mut(&mut self.parts).expect("a new model has no clone");
        (&mut parts.signature, &mut parts.record)
    }

    /// The same model, predicting large batches on these threads. A fitted model starts with
    /// those of its fit, and a loaded one with all.
    #[must_use]
    pub fn with_threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }

    /// What the model predicts.
    pub fn task(&self) -> Task {
        self.signature().task
    }

    /// The columns that it reads.
    pub fn schema(&self) -> &Schema {
        &self.signature().schema
    }

    /// The classes, in the order of their probabilities. Empty unless the task is classification.
    pub fn classes(&self) -> &[Level] {
        &self.signature().classes
    }

    /// The names of the target columns. Unnamed ones are `y`, or `y0`, `y1` and so on.
    pub fn targets(&self) -> &[String] {
        &self.signature().targets
    }

    /// The column of the training table that held the weights.
    pub fn weight(&self) -> Option<&str> {
        self.signature().weight.as_deref()
    }

    /// The column of the training table that held the groups.
    pub fn group(&self) -> Option<&str> {
        self.signature().group.as_deref()
    }

    /// The columns that the model reads as offsets: none if their values were given apart, and
    /// `None` if it was fitted without an offset.
    pub fn offset(&self) -> Option<&[String]> {
        self.signature().offset.as_deref()
    }

    /// The level of each output, if `quantile` was a list.
    pub fn quantiles(&self) -> Option<&[f64]> {
        match &self.effective_params().quantile {
            Some(Quantiles::Several(levels)) => Some(levels),
            _ => None,
        }
    }

    /// Whether it was trained on a loss of the caller's own, which the model does not hold.
    pub fn has_custom_loss(&self) -> bool {
        self.record().has_custom_loss
    }

    /// The trees. [`Self::dense_members`] add to their scores.
    pub fn ensemble(&self) -> &Ensemble {
        &self.parts.ensemble
    }

    /// The parameters that the caller set, without those that [`Params::portable`] leaves out.
    pub fn params(&self) -> &Params {
        &self.parts.record.given
    }

    /// [`Self::params`] with every automatic choice filled in.
    pub fn effective_params(&self) -> &Params {
        &self.parts.record.effective
    }

    /// The validation curves of the fit.
    pub fn history(&self) -> &[Curve] {
        &self.parts.record.history
    }

    /// Why the fit ended.
    pub fn ending(&self) -> Ending {
        self.parts.record.ending
    }

    pub(crate) fn record(&self) -> &Record {
        &self.parts.record
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.parts.signature
    }

    pub(crate) fn predictor(&self) -> &Predictor {
        self.parts.predictor.get().unwrap_or_else(|| {
            // Compiling under the lock would hang a child that is forked meanwhile.
            let compiled = Predictor::new(self.ensemble());
            self.parts.predictor.get_or_init(|| compiled)
        })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Model");
        fields.field("task", &self.task()).field("targets", &self.targets());
        fields.field("trees", &self.ensemble().trees.len()).finish_non_exhaustive()
    }
}
