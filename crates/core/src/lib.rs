//! What every Sapwood learner shares: column views, labels, losses, metrics, threads, keyed
//! randomness and the site of rows. Nothing here knows of file formats, Arrow, sockets or Python.

mod calibration;
mod cancel;
mod column;
mod error;
mod exact_sum;
mod groups;
mod labels;
mod link;
pub mod loss;
pub mod math;
pub mod metric;
pub mod random;
pub mod simd;
pub mod site;
pub mod threads;
pub mod tile;

pub use calibration::Calibration;
pub use cancel::Cancel;
pub use column::{
    Column, Features, LevelSets, MISSING_INTEGER, MISSING_LEVEL, SparseRows, SparseValues, Values,
};
pub use error::{Error, LabelRole, Result};
pub use exact_sum::ExactSum;
pub use groups::Groups;
pub use labels::{Labels, Task};
pub use link::Link;
