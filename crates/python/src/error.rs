//! Sapwood's errors as Python exceptions.

use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::import_exception;
use pyo3::prelude::*;
use sapwood::Error;

macro_rules! exceptions {
    ($($name:ident),* $(,)?) => {
        $(import_exception!(sapwood._errors, $name);)*

        /// Looks up every class, which otherwise happens when it is first raised.
        #[pyfunction]
        pub fn load_exceptions(py: Python<'_>) {
            $(py.get_type::<$name>();)*
        }
    };
}

exceptions!(
    CheckpointError,
    DataError,
    DataTypeError,
    ExportError,
    InternalError,
    ModelFileError,
    NotCalibratedError,
    ParameterError,
    StaleStampError
);

pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        Error::Parameter { .. } => ParameterError::new_err(message),
        Error::ModelFile { .. } => ModelFileError::new_err(message),
        Error::Unexportable { .. } => ExportError::new_err(message),
        Error::Checkpoint { .. } => CheckpointError::new_err(message),
        Error::StaleStamp { .. } => StaleStampError::new_err(message),
        Error::Uncalibrated => NotCalibratedError::new_err(message),
        Error::Scratch(_) => PyOSError::new_err(message),
        Error::CustomOp { source, .. } if source.is::<PyErr>() => {
            *source.downcast().expect("it is a Python exception")
        }
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Io { path, source } => match source.raw_os_error() {
            // Given an errno, `OSError` picks its subclass and fills in `filename`.
            Some(code) if cfg!(unix) => {
                let reason = source.to_string().replace(&format!(" (os error {code})"), "");
                PyOSError::new_err((code, reason, path.into_os_string()))
            }
            _ => std::io::Error::new(source.kind(), message).into(),
        },
        _ => DataError::new_err(in_python_terms(message)),
    }
}

/// Adds how to pass the flag that a message about a file ends with.
fn in_python_terms(message: String) -> String {
    let flag = message.rsplit_once("`--").and_then(|(_, rest)| rest.split([' ', '`']).next());
    match flag {
        Some(flag @ ("decimal" | "date-order" | "encoding" | "sheet" | "delimiter")) => {
            let name = flag.replace('-', "_");
            format!("{message} (in Python, give a path as `sapwood.File(path, {name}=...)`)")
        }
        _ => message,
    }
}
