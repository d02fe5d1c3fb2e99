//! The results of blocks, end to end.

use numpy::ndarray::{Array2, Axis};
use sapwood::Prediction;

/// A result that has a part for each row.
pub trait Rows: Send + Sized {
    fn append(&mut self, later: Self);

    /// There is at least one block.
    fn joined(blocks: Vec<Self>) -> Self {
        let mut blocks = blocks.into_iter();
        let mut all = blocks.next().expect("a source has a block");
        blocks.for_each(|later| all.append(later));
        all
    }
}

impl<T: Clone + Send> Rows for Array2<T> {
    fn append(&mut self, later: Self) {
        Array2::append(self, Axis(0), later.view()).expect("a model has one width");
    }
}

impl Rows for Prediction {
    fn append(&mut self, later: Self) {
        match (self, later) {
            (Self::Numbers(all), Self::Numbers(later)) => Rows::append(all, later),
            (Self::Labels(all), Self::Labels(later)) => Rows::append(all, later),
            (Self::Classes(all), Self::Classes(later)) => all.extend(later),
            _ => unreachable!("a model has one task"),
        }
    }
}
