//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sapwood::Cancel;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::{Failure, Outcome};

/// From now on, Ctrl-C and SIGTERM end the work, not the process.
pub fn cancel_on_signals() -> Outcome<Cancel> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, flag.clone())
            .map_err(|error| Failure::Failed(format!("cannot watch for Ctrl-C: {error}")))?;
    }
    Ok(flag.into())
}
