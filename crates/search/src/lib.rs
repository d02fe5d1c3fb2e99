//! Adaptive ensembles, after AdaNet (Cortes et al. 2017, arXiv 1607.01097).
//!
//! In each iteration a [`Generator`] proposes [`Candidate`]s, which are trained on the folds of a
//! [`Ground`]. Each [`Strategy`] groups them with the members of the previous ensemble, each
//! [`Ensembler`] weighs every group on its out-of-fold scores, and [`select`] picks the winner.
//! Members are mixed as raw scores, so all their trees merge into one ensemble.

mod budget;
mod candidates;
mod ensembler;
mod executor;
mod fields;
mod finish;
mod generator;
mod ground;
mod iteration;
mod objective;
mod params;
mod recipe;
mod replay;
mod search;
mod selection;
mod state;
mod strategy;

pub use budget::{Allowance, Budget};
pub use candidates::{Candidate, External, Job, Scope, Term, Trained};
pub use ensembler::{ComplexityRegularized, Ensembler, Mean, Mixing, Part, Weighed};
pub use executor::Executor;
pub use finish::{Found, Weighted};
pub use generator::{Adaptive, Generator, Pool, Situation};
pub use ground::{Fold, Ground};
pub use objective::Objective;
pub use params::{SearchDeclaration, SearchParams};
pub use recipe::{Kind, Recipe};
pub use replay::{ReplayEntry, Winner};
pub use search::{Method, Observer, Standing};
pub use selection::{Contest, Evaluator, moving_average, select};
pub use state::{Chosen, Member, Mixture, Report, State};
pub use strategy::{All, Group, Grow, Proposal, Solo, Strategy, proposals};
