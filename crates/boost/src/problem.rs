use sapwood_core::{Features, Labels, Task};

/// Rows with their labels.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    /// The features.
    pub features: Features<'a>,
    /// The targets and weights.
    pub labels: Labels<'a>,
}

/// What a fit learns from.
#[derive(Clone, Debug)]
pub struct Problem<'a> {
    /// What is predicted.
    pub task: Task,
    /// The rows that trees are grown from.
    pub training: Data<'a>,
    /// Sets that are measured after every round, with the same features and levels as the
    /// training rows. The last one drives early stopping.
    pub validation: Vec<Data<'a>>,
}
