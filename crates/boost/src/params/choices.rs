use super::value::choice;

choice! {
    /// The loss that training lowers.
    Objective {
        /// Squared error, for regression.
        SquaredError = "squared_error",
        /// Log loss, for classes and labels.
        LogLoss = "log_loss",
        /// Absolute error: the median.
        AbsoluteError = "absolute_error",
        /// Squared error near the target and absolute error beyond `huber_delta`.
        Huber = "huber",
        /// The pinball loss at each level of `quantile`.
        Quantile = "quantile",
        /// Poisson deviance, for counts and rates.
        Poisson = "poisson",
        /// Gamma deviance, for positive amounts.
        Gamma = "gamma",
        /// Tweedie deviance, for amounts that are often zero.
        Tweedie = "tweedie",
        /// Log loss against targets anywhere from 0 to 1.
        CrossEntropy = "cross_entropy",
        /// Cox's proportional hazards, for survival times.
        Cox = "cox",
        /// LambdaMART, which raises NDCG.
        LambdaMart = "lambdamart",
        /// A logistic loss on misordered pairs.
        Pairwise = "pairwise",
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
