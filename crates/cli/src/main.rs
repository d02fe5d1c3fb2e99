//! The `sapwood` command.

use std::process::ExitCode;

/// It reuses freed blocks, which the system's allocator would return and then fault in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    sapwood_cli::run(std::env::args_os()).into()
}
