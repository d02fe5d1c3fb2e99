//! Tests that need the crate's insides: kernels against scalar twins, and given statistics.

use crate as engine;

mod bins;
mod grower;
mod histogram;
mod predict;
mod shard;
mod split;
#[allow(dead_code, reason = "the tests of the public interface use the rest")]
#[path = "../../tests/engine/support.rs"]
mod support;

impl support::Draws {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}
