//! The adaptive search, with pools, callbacks and workers that `sapwood._search` has wrapped.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCFunction, PyDict};
use sapwood::custom::{Error, Result};
use sapwood::search::{
    Candidate, External, Generator, Ground, Job, Recipe, ReplayEntry, Report, Search, SearchParams,
    Searched, Situation, Standing, Term, Trained, Workers, leaderboard,
};
use sapwood::{Cancel, Link, Task, Value};
use sapwood_cli::Board;

use crate::call::{guarded, interruptible};
use crate::custom::{Function, GivenMetric, Raised};
use crate::error::{ParameterError, exception};
use crate::input::{Labelled, Lender};
use crate::model::PyModel;
use crate::ops::pipeline;
use crate::params;

type Object<'py> = Bound<'py, PyAny>;

/// A `sapwood._search.SearchSettings`.
#[derive(FromPyObject)]
pub struct SearchSettings<'py> {
    has_classes: bool,
    params: Bound<'py, PyDict>,
    own: Bound<'py, PyDict>,
    before: Vec<Bound<'py, PyDict>>,
    after: Vec<Bound<'py, PyDict>>,
    metric: Option<GivenMetric<'py>>,
    pool: Option<Object<'py>>,
    replay: Vec<Object<'py>>,
    callback: Option<Object<'py>>,
    workers: Option<(usize, Object<'py>)>,
    shows_board: bool,
}

/// Each setting's name, what it accepts and its description.
#[pyfunction]
pub fn search_declarations() -> Vec<(&'static str, &'static str, &'static str)> {
    SearchParams::DECLARATIONS.iter().map(|it| (it.name, it.accepts, it.description())).collect()
}

/// The model, the leaderboard, the replay, the members that are Python objects with their names and
/// weights, and the exception of a signal that ended the search.
type Outcome<'py> =
    (PyModel, Object<'py>, Object<'py>, Vec<(String, Object<'py>, Vec<f64>)>, Option<PyErr>);

/// Searches.
#[pyfunction]
pub fn search<'py>(settings: SearchSettings<'py>, set: Labelled<'py>) -> PyResult<Outcome<'py>> {
    let (py, raised, mut found) = (settings.params.py(), Raised::default(), None);
    let ended = with_search(&settings, &set, &raised, |search| {
        found = Some(search.run()?);
        Ok(())
    });
    let signal = raised.or(Ok(ended.err()))?;
    let Some(Searched { own_part, external, reports, replay, .. }) = found else {
        return Err(signal.expect("a search gives a result or an error"));
    };
    let external = external.into_iter().filter_map(|member| {
        let fitted = (&*member.model as &dyn Any).downcast_ref::<Fitted>()?;
        Some((member.name, fitted.0.bind(py).clone(), member.weights))
    });
    let replay = Value::List(replay.iter().map(ReplayEntry::to_value).collect());
    let (rows, replay) = (rows(py, &reports)?, params::to_object(py, &replay)?);
    Ok((PyModel(own_part), rows, replay, external.collect(), signal))
}

/// Trains one job of a search that has workers.
#[pyfunction]
pub fn run_search_job<'py>(
    settings: SearchSettings<'py>,
    set: Labelled<'py>,
    job: &[u8],
) -> PyResult<Bound<'py, PyBytes>> {
    let answer = with_search(&settings, &set, &Raised::default(), |search| search.run_job(job))?;
    Ok(PyBytes::new(settings.params.py(), &answer))
}

fn with_search<T: Send>(
    settings: &SearchSettings<'_>,
    set: &Labelled<'_>,
    raised: &Raised,
    run: impl FnOnce(Search<'_>) -> sapwood::Result<T> + Send,
) -> PyResult<T> {
    let (py, lender, began) = (settings.params.py(), Lender::default(), Instant::now());
    let (params, mut own) = (params::from_dict(&settings.params)?, SearchParams::default());
    for (name, object) in &settings.own {
        let name: &str = name.extract()?;
        own.set(name, &value(name, &object)?).map_err(exception)?;
    }
    let entry = |entry| ReplayEntry::from_value(&value("replay", entry)?).map_err(exception);
    let replay = settings.replay.iter().map(entry).collect::<PyResult<_>>()?;
    let task = if settings.has_classes { Task::Classification } else { Task::Regression };
    let metric = settings.metric.as_ref().map(|metric| raised.metric(metric));
    let pool = settings.pool.as_ref().map(|pool| PythonPool(raised.function(pool)));
    let callback = settings.callback.as_ref().map(|callback| raised.function(callback));
    let workers = settings.workers.as_ref().map(|(count, run)| (*count, raised.function(run)));
    let (before, after) = (pipeline(&settings.before)?, pipeline(&settings.after)?);
    let board = settings.shows_board.then(Board::default);
    let set = guarded(|| set.borrow(&lender, None))?;
    interruptible(py, params.threads(), |cancel| {
        let mut set = set.load_unless(&cancel)?;
        let mut search = Search::new(set.dataset()).params(params).settings(own).task(task);
        search = search.replay(replay).began(began);
        search = search.before(before).after(after);
        search = metric.into_iter().fold(search, Search::custom_metric);
        search = pool.into_iter().fold(search, Search::generator);
        let workers = workers.map(|(count, run)| Remote { count, run, cancel: cancel.clone() });
        search = workers.into_iter().fold(search, Search::workers);
        run(search.cancel(cancel).observer(move |standing| {
            board.iter().for_each(|board| board.show(standing));
            callback.as_ref().map_or(ControlFlow::Continue(()), |it| tell(it, standing))
        }))
    })
}

fn value(name: &str, object: &Object<'_>) -> PyResult<Value> {
    params::to_value(object, 0).ok_or_else(|| {
        ParameterError::new_err(format!("parameter `{name}` cannot hold {object:?}"))
    })
}

fn rows<'py>(py: Python<'py>, reports: &[Report]) -> PyResult<Object<'py>> {
    params::to_object(
        py,
        &Value::List(leaderboard(reports).into_iter().map(Report::to_value).collect()),
    )
}

/// Shows the callback the end of an iteration. It stops the search by returning true or by raising.
fn tell(callback: &Function, standing: &Standing<'_>) -> ControlFlow<()> {
    let stops = |it: &Object<'_>| it.call1((rows(it.py(), &standing.state.reports)?,))?.is_truthy();
    let is_due = standing.training.is_empty() && !standing.is_refit;
    match is_due.then(|| callback.with(stops)) {
        None | Some(Ok(false)) => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    }
}

/// From an iteration to its candidates, each a recipe with its estimator if it has one.
#[derive(Debug)]
struct PythonPool(Function);

impl Generator for PythonPool {
    fn propose(&self, situation: &Situation<'_>) -> Result<Vec<Arc<dyn Candidate>>> {
        let candidate = |(recipe, estimator): (Object<'_>, Option<Object<'_>>)| {
            let recipe = Recipe::from_value(&value("candidate_pool", &recipe)?, "candidate_pool");
            let recipe = recipe.map_err(exception)?;
            Ok(match estimator {
                Some(estimator) => {
                    Arc::new(Estimator(recipe, estimator.unbind())) as Arc<dyn Candidate>
                }
                None => Arc::new(recipe),
            })
        };
        self.0.with(|pool| {
            let entries: Vec<_> = pool.call1((situation.iteration,))?.extract()?;
            entries.into_iter().map(candidate).collect()
        })
    }

    fn is_fixed(&self) -> bool {
        true
    }
}

/// A `sapwood._pool.Foreign`.
#[derive(Debug)]
struct Estimator(Recipe, Py<PyAny>);

/// The `sapwood._pool.Fitted` of one fold.
#[derive(Debug)]
struct Fitted(Py<PyAny>, Array2<f64>);

impl External for Fitted {
    fn training_scores(&self) -> Result<Array2<f64>> {
        Ok(self.1.clone())
    }
}

impl Candidate for Estimator {
    fn recipe(&self) -> Recipe {
        self.0.clone()
    }

    fn train(&self, ground: &Ground<'_>, job: &Job) -> Result<Trained> {
        let labels = &ground.whole().training.labels;
        if !labels.offsets.is_empty() {
            return Err(Error::Data("a scikit-learn estimator cannot take an offset".into()));
        }
        let link = match ground.loss().link() {
            Link::Logistic => "logistic",
            Link::Softmax => "softmax",
            Link::Log => "log",
            Link::Identity | Link::Sorted => "identity",
        };
        let (mut folds, mut numbers) = (Vec::new(), 0.0);
        for fold in job.folds(ground) {
            if ground.cancel().is_requested() || job.is_late() && !job.is_needed {
                return Err(Error::Cancelled);
            }
            let [rows, _] = ground.rows(fold);
            let of_rows = |(at, column): (usize, usize)| labels.targets[column][rows[at] as usize];
            let targets = Array2::from_shape_fn((rows.len(), labels.targets.len()), of_rows);
            let weights =
                labels.weights.as_ref().map(|all| rows.iter().map(|&row| all[row as usize]));
            let fit = |py: Python<'_>| -> PyResult<Fitted> {
                let weights = weights.map(|weights| PyArray1::from_iter(py, weights));
                let (rows, targets) = (PyArray1::from_slice(py, &rows), targets.into_pyarray(py));
                let arguments = (rows, targets, weights, link, ground.outputs(), job.seed);
                let (fitted, scores): (Object<'_>, PyReadonlyArray2<'_, f64>);
                (fitted, scores, numbers) =
                    self.1.bind(py).call_method1("fit", arguments)?.extract()?;
                Ok(Fitted(fitted.unbind(), scores.as_array().to_owned()))
            };
            let fitted = Python::try_attach(|py| fit(py).map_err(|it| Error::Data(it.to_string())));
            let fitted = fitted.ok_or(Error::Cancelled)??;
            if fitted.1.dim() != (labels.rows(), ground.outputs()) {
                return Err(Error::Data("its predictions have the wrong shape".into()));
            }
            let held_out = ground.held_out_part(fold, &fitted.1);
            folds.push((Term::External(Arc::new(fitted)), held_out));
        }
        Ok(Trained::new(job.recipe.clone(), folds, (numbers / ground.live_rows() as f64).sqrt()))
    }
}

/// A `sapwood._search.Workers`.
#[derive(Debug)]
struct Remote {
    count: usize,
    run: Function,
    cancel: Cancel,
}

impl Workers for Remote {
    fn count(&self) -> usize {
        self.count
    }

    fn run(&self, jobs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let cancel = self.cancel.clone();
        let answers: Option<_> = self.run.with(|run| {
            let is_cancelled =
                PyCFunction::new_closure(run.py(), None, None, move |_, _| cancel.is_requested())?;
            run.call1((jobs, is_cancelled))?.extract()
        })?;
        answers.ok_or(Error::Cancelled)
    }
}
