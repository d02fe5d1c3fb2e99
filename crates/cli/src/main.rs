//! The `sapwood` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    sapwood_cli::run(std::env::args_os()).into()
}
