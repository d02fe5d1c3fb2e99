//! The extension module behind the `sapwood` Python package.

#[pyo3::pymodule]
mod _native {}
