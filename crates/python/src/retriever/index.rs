//! A tree of items, which never changes.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sapwood::retriever::TreeIndex;
use sapwood::{Error, Threads};

use super::arguments::{Log, Wanted, check_entries, whole, with_table};
use super::ids::{Object, are_whole, found_arrays, id, id_array, id_lists, ids};
use crate::call::{detached, guarded};
use crate::error::exception;
use crate::params::threads;

#[pyclass(name = "TreeIndex", module = "sapwood._native", frozen)]
pub struct PyTreeIndex(pub Arc<TreeIndex>);

impl From<TreeIndex> for PyTreeIndex {
    fn from(tree: TreeIndex) -> Self {
        Self(tree.into())
    }
}

/// What a scoring function raised, or why the search refused.
struct Stopped(PyErr);

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self(exception(error))
    }
}

impl PyTreeIndex {
    fn changed(
        &self,
        py: Python<'_>,
        change: impl FnOnce(&mut TreeIndex) -> sapwood::Result<()> + Send,
    ) -> PyResult<Self> {
        let mut tree = TreeIndex::clone(&self.0);
        detached(py, || change(&mut tree)).map(|()| tree.into())
    }
}

#[pymethods]
impl PyTreeIndex {
    /// `table` has the column `items`, and perhaps `categories`.
    #[staticmethod]
    fn by_category(table: &Object<'_>, branch: &Object<'_>) -> PyResult<Self> {
        let branch = whole("branch", branch)?;
        with_table(table, Threads::Exactly(1), |table, _| {
            TreeIndex::by_category(table.column("items")?, table.column("categories").ok(), branch)
                .map(Self::from)
        })
    }

    /// The first column of `table` holds the items, and the others their vectors.
    #[staticmethod]
    fn by_vectors(
        table: &Object<'_>,
        branch: &Object<'_>,
        seed: &Object<'_>,
        n_jobs: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let (branch, seed) = (whole("branch", branch)?, whole("random_state", seed)?);
        with_table(table, threads(n_jobs)?, |table, cancel| {
            let vectors: Vec<_> = table.columns().skip(1).collect();
            TreeIndex::by_vectors(table.column("items")?, &vectors, branch, seed, &cancel)
                .map(Self::from)
        })
    }

    #[staticmethod]
    fn by_events(
        log: Log<'_>,
        branch: &Object<'_>,
        seed: &Object<'_>,
        n_jobs: Option<&Object<'_>>,
    ) -> PyResult<Self> {
        let (branch, seed) = (whole("branch", branch)?, whole("random_state", seed)?);
        log.with(threads(n_jobs)?, |events, cancel| {
            TreeIndex::by_events(&events, branch, seed, &cancel).map(Self::from)
        })
    }

    #[staticmethod]
    fn load_paddle(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || TreeIndex::load_paddle(path)).map(Self::from)
    }

    /// Pickles call this, so it must stay.
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || TreeIndex::from_paddle_bytes(bytes)).map(Self::from)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, &self.0.to_paddle_bytes()),)
    }

    fn save_paddle(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save_paddle(path))
    }

    /// The branch factor, the height, the numbers of items and nodes, the embedding size and the
    /// padding id.
    #[getter]
    fn sizes(&self) -> (usize, usize, usize, usize, u64, u64) {
        let tree = &self.0;
        (
            tree.branch(),
            tree.height(),
            tree.items().len(),
            tree.node_count(),
            tree.embedding_size(),
            tree.padding_id(),
        )
    }

    fn items<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        id_array(py, self.0.items().iter().map(Some), true)
    }

    fn leaf_ids(&self, items: &Object<'_>) -> PyResult<Vec<u64>> {
        let leaf_id = |item| self.0.leaf_id(item).unwrap_or(self.0.padding_id());
        Ok(ids(items, "items")?.iter().map(leaf_id).collect())
    }

    /// Each code's id, whether it is a leaf, and its probability.
    fn nodes(&self, codes: &Object<'_>) -> PyResult<Vec<(u64, bool, f32)>> {
        let node = |code: PyResult<Object<'_>>| {
            let node = self.0.node(whole("codes", &code?)?).unwrap_or_default();
            Ok((node.id, node.item.is_some(), node.probability))
        };
        codes.try_iter()?.map(node).collect()
    }

    fn layer_codes(&self, level: &Object<'_>) -> PyResult<Vec<u64>> {
        self.0.layer_codes(whole("level", level)?).map_err(exception)
    }

    fn travel_codes(&self, item: &Object<'_>, start_level: &Object<'_>) -> PyResult<Vec<u64>> {
        self.0.travel_codes(&id(item)?, whole("start_level", start_level)?).map_err(exception)
    }

    fn ancestor_codes(&self, items: &Object<'_>, level: i64) -> PyResult<Vec<u64>> {
        Ok(self
            .0
            .ancestor_codes(&ids(items, "items")?, usize::try_from(level).unwrap_or(usize::MAX)))
    }

    fn travel_path(&self, code: &Object<'_>, ancestor: &Object<'_>) -> PyResult<Vec<u64>> {
        self.0.travel_path(whole("code", code)?, whole("ancestor", ancestor)?).map_err(exception)
    }

    fn children_codes(&self, code: &Object<'_>, level: Option<&Object<'_>>) -> PyResult<Vec<u64>> {
        let code = whole("code", code)?;
        let next = self.0.node(code).map_or(0, |node| node.level + 1);
        self.0
            .children_codes(code, level.map_or(Ok(next), |it| whole("level", it))?)
            .map_err(exception)
    }

    fn with_added(&self, items: &Object<'_>, near: Option<&Object<'_>>) -> PyResult<Self> {
        let (py, items, near) =
            (items.py(), ids(items, "items")?, near.map(|it| ids(it, "near")).transpose()?);
        near.iter().try_for_each(|near| check_entries("near", near.len(), items.len()))?;
        let mut near = near.into_iter().flatten();
        let added: Vec<_> = items.into_iter().map(|item| (item, near.next())).collect();
        self.changed(py, |tree| tree.add(&added))
    }

    fn without(&self, items: &Object<'_>) -> PyResult<Self> {
        let list = ids(items, "items")?;
        self.changed(items.py(), |tree| tree.withdraw(&list))
    }

    /// `score` takes arrays of positions and unsigned ids, and returns a vector of single floats.
    fn beam_search<'py>(
        &self,
        score: &Object<'py>,
        seen: &Object<'py>,
        wanted: Wanted<'py>,
    ) -> PyResult<(Object<'py>, Object<'py>)> {
        let (py, seen, search) = (score.py(), id_lists(seen, "histories")?, wanted.search()?);
        let call = |requests: &[usize], ids: &[u64]| {
            let requests = PyArray1::from_iter(py, requests.iter().map(|&at| at as isize));
            let scores = score.call1((requests, PyArray1::from_slice(py, ids)))?;
            Ok(scores.extract::<PyReadonlyArray1<'_, f32>>()?.as_array().to_vec())
        };
        let found = guarded(|| {
            self.0
                .beam_search(&seen, &search, |a, b| call(a, b).map_err(Stopped))
                .map_err(|it| it.0)
        })?;
        found_arrays(py, &found, search.k.min(self.0.items().len()), are_whole(self.0.items()))
    }
}
