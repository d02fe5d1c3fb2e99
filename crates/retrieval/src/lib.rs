//! Tree retrieval: items are the leaves of a tree, a scorer rates (history, node) pairs, and a beam
//! search descends. Items are numbers here; nothing knows of files, Arrow or Python.
//!
//! Work is parallel inside [`Threads::install`](sapwood_core::threads::Threads::install), and gives
//! the same bits on any number of threads.

mod beam;
mod draws;
mod log;
mod model;
mod sampler;
mod scorer;
mod stored;
mod train;
mod tree;
mod vector;

pub use beam::Beam;
pub use log::Log;
pub use model::{DEFAULT_BEAM, Model};
pub use sampler::{NO_ITEM, Sampler, in_blocks};
pub use stored::ModelMessage;
pub use train::{Settings, Stage, Trained, layout_of, train};
pub use tree::{Layout, Mask, PaddleFile, Points, Shape, Tree};
