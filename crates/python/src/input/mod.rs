//! Python's data as tables. `sapwood._input` first reduces the many kinds of container to a few
//! tagged tuples, whose forms it documents.

mod arrow;
mod column;
mod files;
mod labelled;
mod lender;
mod objects;
mod source;

pub use column::column;
pub use files::Streamed;
pub use labelled::{Borrowed, Labelled, Opened, columns};
pub use lender::Lender;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
pub use source::Source;

/// Calls a function of `sapwood._input`.
fn reduce<'py>(
    function: &Bound<'py, PyString>,
    data: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let py = data.py();
    let module = MODULE.get_or_try_init(py, || py.import("sapwood._input").map(Bound::unbind))?;
    module.bind(py).call_method1(function, (data,))
}
