//! The tree over items: its shape, how it is built and changed, and Paddle's file.

mod assign;
mod build;
mod edit;
mod mask;
mod numbered;
mod paddle;
mod relearn;
mod shape;

pub use build::{Layout, Points};
pub use mask::Mask;
pub use numbered::Tree;
pub use paddle::PaddleFile;
pub(crate) use relearn::relearn;
pub use shape::Shape;
