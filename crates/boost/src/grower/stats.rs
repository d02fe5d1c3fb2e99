use super::open_tree::OpenTree;

/// The six counters of an ensemble in training. The bias counts as a tree of one layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Finished trees.
    pub num_trees: u64,
    /// Layers grown, pruned ones included. A leaf-wise tree gains one with each split.
    pub num_layers: u64,
    /// All trees, open ones included.
    pub active_tree: u64,
    /// Layers of the last tree.
    pub active_layer: u64,
    /// Trees begun, those that found no split included.
    pub attempted_trees: u64,
    /// Layers tried.
    pub attempted_layers: u64,
}

impl Stats {
    /// These counters with one more tree. A tree of no layers was only attempted.
    pub(super) fn with(mut self, layers: u32, attempts: u32, is_closed: bool) -> Self {
        self.attempted_trees += u64::from(attempts > 0);
        self.attempted_layers += u64::from(attempts);
        if layers > 0 {
            self.num_trees += u64::from(is_closed);
            self.num_layers += u64::from(layers);
            self.active_tree += 1;
            self.active_layer = layers.into();
        }
        self
    }

    pub(super) fn with_tree(self, tree: &OpenTree) -> Self {
        self.with(if tree.counts() { tree.layers } else { 0 }, tree.attempts, tree.is_closed)
    }
}
