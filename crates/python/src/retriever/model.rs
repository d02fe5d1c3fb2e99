//! A trained retriever. It never changes: adding or withdrawing items gives another.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use sapwood::retriever::{
    Events, Found, Retriever, RetrieverFit, Search, Settings, Split, TreeIndex,
};
use sapwood::table::Scalar;
use sapwood::{Cancel, Threads};

use super::arguments::{Log, Wanted, check_entries, whole};
use super::ids::{Object, are_whole, found_arrays, id, id_array, id_lists, ids};
use super::index::PyTreeIndex;
use crate::call::{detached, interruptible};
use crate::error::ParameterError;
use crate::params::threads;

/// So few requests are answered on the calling thread.
const FEW_REQUESTS: usize = 8;

/// A `sapwood.Retriever`, for its parameters.
#[derive(FromPyObject)]
pub struct Parameters<'py> {
    repeats: Object<'py>,
    branch: Option<Object<'py>>,
    max_rounds: Option<Object<'py>>,
    n_jobs: Option<Object<'py>>,
    random_state: Option<Object<'py>>,
}

impl Parameters<'_> {
    fn with_fit<T: Send>(
        &self,
        log: Log<'_>,
        tree: Option<&PyTreeIndex>,
        run: impl FnOnce(RetrieverFit<'_>) -> sapwood::Result<T> + Send,
    ) -> PyResult<T> {
        let usual = Settings::default();
        let not_a_bool = |_| {
            ParameterError::new_err(format!(
                "parameter `repeats` must be a bool, not {:?}",
                self.repeats
            ))
        };
        let settings = Settings {
            repeats: self.repeats.extract().map_err(not_a_bool)?,
            branch: self.branch.as_ref().map(|it| whole("branch", it)).transpose()?,
            max_rounds: self
                .max_rounds
                .as_ref()
                .map_or(Ok(usual.max_rounds), |it| whole("max_rounds", it))?,
            random_state: self
                .random_state
                .as_ref()
                .map_or(Ok(usual.random_state), |it| whole("random_state", it))?,
        };
        let (threads, tree): (_, Option<&TreeIndex>) =
            (threads(self.n_jobs.as_ref())?, tree.map(|tree| &*tree.0));
        log.with(threads, |events, cancel| {
            let fit = RetrieverFit::new(&events).settings(settings).cancel(cancel);
            run(tree.into_iter().fold(fit, RetrieverFit::tree))
        })
    }
}

fn split(cut: Option<&Object<'_>>) -> PyResult<Split> {
    let Some(cut) = cut else { return Ok(Split::Last) };
    let (tag, value): (String, Object<'_>) =
        cut.py().import("sapwood._input")?.call_method1("scalar", (cut,))?.extract()?;
    Ok(Split::From(match &*tag {
        "time" => Scalar::Time(value.extract()?),
        "duration" => Scalar::Duration(value.extract()?),
        _ => id(&value).map_or(Scalar::Missing, Scalar::from),
    }))
}

/// Whether each row of a log is a later event.
#[pyfunction]
pub fn later_events<'py>(
    py: Python<'py>,
    log: Log<'py>,
    cut: Option<&Object<'py>>,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let split = split(cut)?;
    Ok(log.with(Threads::All, |events, _| events.is_later(&split))?.into_pyarray(py))
}

/// Whether a file holds a retriever rather than another kind of model.
#[pyfunction]
pub fn holds_retriever(path: PathBuf) -> bool {
    Retriever::is_in(path)
}

#[pyclass(name = "Retriever", module = "sapwood._native", frozen)]
pub struct PyRetriever {
    retriever: Retriever,
    has_whole_ids: bool,
}

impl PyRetriever {
    fn new(retriever: Retriever) -> Self {
        Self { has_whole_ids: are_whole(retriever.items()), retriever }
    }

    fn changed(
        &self,
        py: Python<'_>,
        threads: Threads,
        change: impl FnOnce(&mut Retriever) -> sapwood::Result<()> + Send,
    ) -> PyResult<Self> {
        let mut retriever = self.retriever.clone();
        interruptible(py, threads, |_| change(&mut retriever))?;
        Ok(Self::new(retriever))
    }

    fn search<'s, 'py>(
        &'s self,
        (py, requests): (Python<'py>, usize),
        (wanted, n_jobs): (Wanted<'py>, Option<&Object<'py>>),
        find: impl FnOnce(&Search) -> sapwood::Result<Vec<Found<'s>>> + Send,
    ) -> PyResult<(Object<'py>, Object<'py>)> {
        let (search, threads) = (wanted.search()?, threads(n_jobs)?);
        let width = search.k.min(self.retriever.items().len());
        let found = match requests {
            ..=FEW_REQUESTS => detached(py, || find(&search)),
            _ => interruptible(py, threads, |cancel| find(&Search { cancel, ..search })),
        };
        found_arrays(py, &found?, width, self.has_whole_ids)
    }
}

#[pymethods]
impl PyRetriever {
    #[staticmethod]
    fn fit(parameters: Parameters<'_>, log: Log<'_>, tree: Option<&PyTreeIndex>) -> PyResult<Self> {
        parameters.with_fit(log, tree, |fit| fit.run()).map(Self::new)
    }

    #[staticmethod]
    fn evaluate<'py>(
        parameters: Parameters<'py>,
        log: Log<'py>,
        tree: Option<&PyTreeIndex>,
        wanted: Wanted<'py>,
        cut: Option<&Object<'py>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, split, search) = (parameters.repeats.py(), split(cut)?, wanted.search()?);
        let found = parameters.with_fit(log, tree, |fit| fit.evaluate(&split, &search))?;
        let result = PyDict::new(py);
        for (name, count) in
            [("k", found.k), ("users", found.users), ("skipped_users", found.skipped_users)]
        {
            result.set_item(name, count)?;
        }
        for (name, quality) in [("retriever", found.retriever), ("popularity", found.popularity)] {
            result.set_item(name, pyo3::types::IntoPyDict::into_py_dict(quality.named(), py)?)?;
        }
        Ok(result)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || Retriever::load(path)).map(Self::new)
    }

    /// Pickles call this, so it must stay.
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || Retriever::from_bytes(bytes)).map(Self::new)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &detached(py, || Ok(self.retriever.to_bytes()))?),))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.retriever.save(path))
    }

    fn recommend<'py>(
        &self,
        histories: &Object<'py>,
        wanted: Wanted<'py>,
        n_jobs: Option<&Object<'py>>,
    ) -> PyResult<(Object<'py>, Object<'py>)> {
        let lists = id_lists(histories, "histories")?;
        self.search((histories.py(), lists.len()), (wanted, n_jobs), |search| {
            self.retriever.recommend_batch(&lists, search)
        })
    }

    fn similar<'py>(
        &self,
        items: &Object<'py>,
        wanted: Wanted<'py>,
        n_jobs: Option<&Object<'py>>,
    ) -> PyResult<(Object<'py>, Object<'py>)> {
        let list = ids(items, "items")?;
        self.search((items.py(), list.len()), (wanted, n_jobs), |search| {
            self.retriever.similar(&list, search)
        })
    }

    /// The user, rank, item and score of each item that is found for the users of a log.
    fn candidates<'py>(
        &self,
        py: Python<'py>,
        log: Log<'py>,
        wanted: Wanted<'py>,
        n_jobs: Option<&Object<'py>>,
    ) -> PyResult<[Object<'py>; 4]> {
        let search = wanted.search()?;
        let find = |events: Events, cancel: Cancel| {
            Ok((self.retriever.recommend_users(&events, &Search { cancel, ..search })?, events))
        };
        let (found, events) = log.with(threads(n_jobs)?, find)?;
        let users = events
            .users()
            .iter()
            .zip(&found)
            .flat_map(|(user, found)| found.iter().map(move |_| Some(user)));
        Ok([
            id_array(py, users, are_whole(events.users()))?,
            PyArray1::from_iter(py, found.iter().flat_map(|found| 1..=found.len() as i64))
                .into_any(),
            id_array(py, found.iter().flatten().map(|it| Some(it.0)), self.has_whole_ids)?,
            PyArray1::from_iter(py, found.iter().flatten().map(|it| f64::from(it.1))).into_any(),
        ])
    }

    fn with_added(
        &self,
        items: &Object<'_>,
        like: &Object<'_>,
        n_jobs: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let (py, items, like) = (items.py(), ids(items, "items")?, id_lists(like, "like")?);
        check_entries("like", like.len(), items.len())?;
        self.changed(py, threads(n_jobs)?, |it| {
            it.add(&items.into_iter().zip(like).collect::<Vec<_>>())
        })
    }

    fn with_offered(&self, items: &Object<'_>, offered: bool) -> PyResult<Self> {
        let list = ids(items, "items")?;
        self.changed(items.py(), Threads::Exactly(1), |it| {
            if offered { it.restore(&list) } else { it.withdraw(&list) }
        })
    }

    fn tree(&self, py: Python<'_>) -> PyResult<PyTreeIndex> {
        detached(py, || self.retriever.tree()).map(PyTreeIndex::from)
    }

    fn items<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        id_array(py, self.retriever.items().iter().map(Some), self.has_whole_ids)
    }

    fn withdrawn<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        id_array(py, self.retriever.withdrawn().into_iter().map(Some), self.has_whole_ids)
    }

    #[getter]
    fn beam(&self) -> usize {
        self.retriever.beam()
    }

    #[getter]
    fn held_out_ranks(&self) -> Vec<f64> {
        self.retriever.training().held_out_ranks.clone()
    }

    #[getter]
    fn columns(&self) -> (&str, &str, Option<&str>) {
        let columns = &self.retriever.training().columns;
        (&columns.user, &columns.item, columns.time.as_deref())
    }

    /// `repeats`, `branch`, `max_rounds` and `random_state`; `None` where they are the usual.
    #[getter]
    fn settings(&self) -> (bool, Option<usize>, Option<usize>, Option<u64>) {
        let (Settings { repeats, branch, max_rounds, random_state }, usual) =
            (self.retriever.training().settings.clone(), Settings::default());
        (
            repeats,
            branch,
            Some(max_rounds).filter(|&it| it != usual.max_rounds),
            Some(random_state).filter(|&it| it != usual.random_state),
        )
    }
}
