//! The `sapwood` command.

use std::process::ExitCode;

/// Its huge pages make large fits about a tenth faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    sapwood_cli::run(std::env::args_os()).into()
}
