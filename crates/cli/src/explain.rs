//! `sapwood explain` and `sapwood tree`.

use std::io::Write;

use clap::Args;

use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Explain {}

pub type PrintTree = Explain;

impl Explain {
    pub fn run(self, _json: bool, _output: &mut (dyn Write + Send)) -> Outcome {
        Err(Failure::Usage("explanations are not available yet".into()))
    }
}
