//! Why an ensemble predicts what it does.

mod edges;
mod kernel;
mod quadrature;
mod shapley;
mod substitution;
#[cfg(test)]
mod tests;

pub use shapley::{Shapley, zeros};
pub use substitution::{Substitution, feature_column, take_rows};
