//! The extension module behind the `sapwood` Python package.

mod call;
mod custom;
mod error;
mod exchange;
mod explain;
mod fit;
mod input;
mod joined;
mod model;
mod ops;
mod params;
mod report;
mod retriever;
mod search;
mod trainer;
mod worker;

/// It reuses freed blocks, which the system's allocator would return and then fault in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Lets the allocator keep freed columns of up to 256 MiB for a few seconds, as it does smaller
/// ones. Fresh pages for each result made simple ops on large batches take twice as long.
fn keep_freed_columns() {
    use mimalloc::sys::{mi_option_arena_purge_immediate_size, mi_option_set_default};
    // SAFETY: it stores a number, in KiB, and any value of that is valid to the allocator.
    unsafe { mi_option_set_default(mi_option_arena_purge_immediate_size, 256 << 10) };
}

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        call::panic,
        error::load_exceptions,
        exchange::{export, import_model},
        explain::Explainer,
        fit::{cross_validate, fit},
        model::{PyModel, from_bytes, from_bytes_with, load},
        ops::{ArrowTable, PyPipeline},
        params::{check_parameter_name, declarations},
        report::{PyReport, summary_html},
        retriever::{PyLayerSampler, PyRetriever, PyTreeIndex, holds_retriever, later_events},
        search::{run_search_job, search, search_declarations},
        trainer::PyTrainer,
        worker::fit_on_worker,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn start(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::keep_freed_columns();
        Ok(())
    }

    /// Runs the command line, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| sapwood_cli::run(arguments))
    }
}
