use super::value::choice;

choice! {
    /// The loss that training lowers.
    Objective {
        /// Squared error, for regression.
        SquaredError = "squared_error",
        /// Log loss, for classes and labels.
        LogLoss = "log_loss",
    }
}

choice! {
    /// The order in which a tree's nodes are split.
    GrowPolicy {
        /// A layer at a time, each node by its own best split.
        Depthwise = "depthwise",
        /// The leaf with the largest gain next.
        Leafwise = "leafwise",
        /// A layer at a time, every node by the same split.
        Oblivious = "oblivious",
    }
}

choice! {
    /// How a model with several outputs grows its trees.
    Multiclass {
        /// A round grows one tree for each output.
        PerClass = "per_class",
        /// A round grows one tree with vector leaves, from the Hessian's diagonal.
        Diagonal = "diagonal",
        /// A round grows one tree with vector leaves, from the whole Hessian.
        Full = "full",
    }
}

choice! {
    /// When splits that gain too little are rejected.
    Pruning {
        /// As they are found.
        Pre = "pre",
        /// Once the tree is grown, unless a split below makes them worthwhile.
        Post = "post",
    }
}
