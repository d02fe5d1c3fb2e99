//! Linear models and small neural networks for tables.
//!
//! Both are a [`Network`]. Each feature looks up a short vector: a level has its own, and a number
//! interpolates between those of the knots around it. A linear model adds the vectors up. A
//! perceptron lays them side by side and passes them through layers of rectified units.

mod explain;
mod input;
mod matrix;
mod network;
mod product;
mod settings;
#[cfg(test)]
mod tests;
mod train;

pub use input::{Coding, Input, number};
pub use network::{Layer, Network};
pub use settings::Settings;
pub use train::{Fitted, Start, Training, fit};
