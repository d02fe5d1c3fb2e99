//! Ways to call into Sapwood from the interpreter.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;
use sapwood::{Cancel, Threads};

use crate::error::{InternalError, exception};

/// Turns a panic into an ordinary exception. PyO3's own would pass through `except Exception`.
pub fn guarded<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let reason = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        Err(InternalError::new_err(format!("a bug in Sapwood: {reason}")))
    })
}

/// Runs `work` while other Python threads go on.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> sapwood::Result<T> + Send,
) -> PyResult<T> {
    guarded(|| py.detach(work).map_err(exception))
}

/// Runs `work` on the threads while this one handles signals. If a handler raises, as Ctrl-C's
/// does, the work is cancelled and that exception is raised.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    threads: Threads,
    work: impl FnOnce(Cancel) -> sapwood::Result<T> + Send,
) -> PyResult<T> {
    let (cancel, mut raised) = (Cancel::default(), None);
    let watch = || {
        if raised.is_none() {
            // A daemon thread may still be here when the interpreter shuts down.
            raised = Python::try_attach(|py| py.check_signals().err()).flatten();
        }
        if raised.is_some() {
            cancel.request();
        }
    };
    let result = detached(py, || threads.install_watched(|| work(cancel.clone()), watch));
    raised.map_or(result, Err)
}

/// Panics, on this thread or on a pool's, for the test of what Python then sees.
#[pyfunction]
pub fn panic(py: Python<'_>, on_threads: bool) -> PyResult<()> {
    match on_threads {
        true => interruptible(py, Threads::All, |_| panic!("on purpose")),
        false => detached(py, || panic!("on purpose")),
    }
}
