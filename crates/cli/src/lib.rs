//! The `sapwood` command, as a library so that the Python package can ship it too.

use std::ffi::OsString;

/// Runs the command. `arguments` starts with the program's name. Returns the exit status.
pub fn run(_arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    2
}
