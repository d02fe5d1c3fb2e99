//! Explanations of a fitted model.

use pyo3::prelude::*;

/// A fitted model with the threads to explain it on.
#[pyclass(module = "sapwood._native", frozen)]
pub struct Explainer;
