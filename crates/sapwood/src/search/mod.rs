//! The best model that a time budget can buy: an adaptive search over ensembles, after AdaNet.
//!
//! ```
//! use sapwood::search::{Search, SearchParams};
//! use sapwood::{Dataset, Table, ndarray::Array2};
//!
//! let x = Array2::from_shape_fn((200, 2), |(row, column)| (row * (column + 3) % 17) as f64);
//! let (table, y) = (Table::from(x.view()), x.column(0).mapv(f64::sqrt).to_vec());
//!
//! // Or `.params(Params { time_budget: Some(30.0), .. })`.
//! let settings = SearchParams { max_iterations: Some(1), ..SearchParams::default() };
//! let searched = Search::new(Dataset::new(&table).target(&y)).settings(settings).run()?;
//!
//! assert!(searched.reports.iter().any(|report| report.weight > 0.0));
//! let predicted = searched.model()?.predict_raw(&table)?;
//! assert!((predicted[[7, 0]] - y[7]).abs() < 0.5);
//! # Ok::<(), sapwood::Error>(())
//! ```
//!
//! [`Generator`], [`Candidate`], [`Strategy`] and [`Ensembler`] are traits, and [`Search`] takes
//! implementations of your own.

mod checkpoint;
mod prepare;
mod run;
mod workers;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use sapwood_boost::Params;
use sapwood_core::Cancel;
use sapwood_core::metric::{AnyMetric, CustomMetric};
pub use sapwood_search::*;
pub use workers::Workers;

use crate::ops::{Chains, Pipeline};
use crate::{Dataset, Error, Model, Result, Task};

/// The seconds of a search that has no limit of any kind.
pub const DEFAULT_TIME_BUDGET: f64 = 30.0;

type Listener<'a> = Box<dyn FnMut(&Standing<'_>) -> ControlFlow<()> + Send + 'a>;

/// The settings of one search.
#[must_use = "nothing is trained until `run` is called"]
pub struct Search<'a> {
    setup: Setup<'a>,
    observer: Option<Listener<'a>>,
}

/// The part of a [`Search`] that threads can share.
struct Setup<'a> {
    training: Dataset<'a>,
    params: Params,
    task: Option<Task>,
    settings: SearchParams,
    generator: Option<Arc<dyn Generator>>,
    strategies: Vec<Arc<dyn Strategy>>,
    ensemblers: Vec<Arc<dyn Ensembler>>,
    custom_metric: Option<AnyMetric>,
    replay: Vec<ReplayEntry>,
    workers: Option<Arc<dyn Workers>>,
    began: Option<Instant>,
    chains: Chains,
    cancel: Cancel,
}

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Searched {
    /// The model without `external`, whose weighted scores it needs as an offset.
    pub own_part: Model,
    /// The members that a [`Model`] cannot hold. Only candidates of your own can give any.
    pub external: Vec<Weighted<Arc<dyn External>>>,
    /// One for each candidate, in the order of their training.
    pub reports: Vec<Report>,
    /// Each iteration's choice, for [`Search::replay`].
    pub replay: Vec<ReplayEntry>,
}

impl Searched {
    /// The model, unless it has external members.
    pub fn model(&self) -> Result<Model> {
        match self.external.first() {
            None => Ok(self.own_part.clone()),
            Some(Weighted { name, .. }) => {
                Err(Error::Custom(format!("a model cannot hold the external member `{name}`")))
            }
        }
    }
}

impl Model {
    /// What the search that found this model tried; nothing for any other model. Their `seconds`
    /// are 0, so that the same search writes the same file.
    pub fn candidates(&self) -> &[Report] {
        &self.record().candidates
    }
}

/// The reports by descending weight and then by ascending loss, with failures last.
pub fn leaderboard(reports: &[Report]) -> Vec<&Report> {
    let mut ranked: Vec<&Report> = reports.iter().collect();
    ranked
        .sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()).then(a.loss.total_cmp(&b.loss)));
    ranked
}

impl<'a> Search<'a> {
    /// A search of [`DEFAULT_TIME_BUDGET`] seconds, with every choice left to the data.
    pub fn new(training: Dataset<'a>) -> Self {
        let setup = Setup {
            training,
            params: Params::default(),
            task: None,
            settings: SearchParams::default(),
            generator: None,
            strategies: Vec::new(),
            ensemblers: Vec::new(),
            custom_metric: None,
            replay: Vec::new(),
            workers: None,
            began: None,
            chains: Chains::default(),
            cancel: Cancel::default(),
        };
        Self { setup, observer: None }
    }

    /// Sets the loss, the budget, the checkpoint, the threads and the seed. The last of
    /// `eval_metric` picks the winners. Parameters of trees hold for all candidates of trees.
    pub fn params(mut self, params: Params) -> Self {
        self.setup.params = params;
        self
    }

    /// Sets how the search goes about its work.
    pub fn settings(mut self, settings: SearchParams) -> Self {
        self.setup.settings = settings;
        self
    }

    /// Sets the task, which is otherwise inferred from the loss or the targets.
    pub fn task(mut self, task: Task) -> Self {
        self.setup.task = Some(task);
        self
    }

    /// As [`Fit::before`](crate::Fit::before).
    pub fn before(mut self, ops: Pipeline) -> Self {
        self.setup.chains.before = ops;
        self
    }

    /// As [`Fit::after`](crate::Fit::after), but for ops that learn.
    pub fn after(mut self, ops: Pipeline) -> Self {
        self.setup.chains.after = ops;
        self
    }

    /// Replaces the [`Adaptive`] generator, with a [`Pool`] for instance.
    pub fn generator(mut self, generator: impl Generator + 'static) -> Self {
        self.setup.generator = Some(Arc::new(generator));
        self
    }

    /// Adds a strategy after those that the settings name, or in place of the default.
    pub fn strategy(mut self, strategy: impl Strategy + 'static) -> Self {
        self.setup.strategies.push(Arc::new(strategy));
        self
    }

    /// Adds an ensembler after those that the settings name, or in place of the default.
    pub fn ensembler(mut self, ensembler: impl Ensembler + 'static) -> Self {
        self.setup.ensemblers.push(Arc::new(ensembler));
        self
    }

    /// Picks the winners by this metric, in its own direction.
    pub fn custom_metric(mut self, metric: impl CustomMetric + 'static) -> Self {
        self.setup.custom_metric = Some(Arc::new(metric));
        self
    }

    /// Makes these choices, and trains only what they need. The search ends with them, unless a
    /// `time_budget` or `max_iterations` lets it go on.
    pub fn replay(mut self, replay: Vec<ReplayEntry>) -> Self {
        self.setup.replay = replay;
        self
    }

    /// Has Sapwood's own kinds of candidate trained elsewhere.
    pub fn workers(mut self, workers: impl Workers + 'static) -> Self {
        self.setup.workers = Some(Arc::new(workers));
        self
    }

    /// Counts the budget from this moment, so that it can include reading the data.
    pub fn began(mut self, began: Instant) -> Self {
        self.setup.began = Some(began);
        self
    }

    /// A flag that ends the search with its best ensemble so far, or with [`Error::Cancelled`] if
    /// it has none. [`Model::ending`] tells such a model from a finished one.
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.setup.cancel = cancel;
        self
    }

    /// Hears of the start and the end of every iteration, and may end the search as cancelling does.
    pub fn observer(
        mut self,
        observer: impl FnMut(&Standing<'_>) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.observer = Some(Box::new(observer));
        self
    }
}
