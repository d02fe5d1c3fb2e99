//! Every parameter, declared once. Flags, the reference page and the check of the Python
//! signatures all come from this list.

mod choices;
mod compound;
mod declaration;
mod value;

pub use choices::{GrowPolicy, Multiclass, Objective, Pruning};
pub use compound::{ClassWeights, Directions, Quantiles, Size};
pub use declaration::Declaration;
use declaration::{ANY, NOT_NEGATIVE, POSITIVE, SHARE, between, parameters, within};
use sapwood_core::Result;
use sapwood_core::threads::Threads;
use value::Parameter;
pub use value::{ColumnRef, Kind, Value};

/// The most layers that a tree can have: a node's path from the root fits in 64 bits.
pub(crate) const MAX_DEPTH: u32 = 63;

parameters! {
    /// The number of boosting rounds. Unset, it is found by early stopping, and the other unset
    /// parameters are chosen from the data.
    n_estimators: u32, within(1, 1_000_000);
    /// The weight of each new tree.
    learning_rate: f64 = 0.1, POSITIVE;
    /// The loss. Unset, it is squared error for regression, log loss for classes and LambdaMART
    /// for ranking.
    objective: Objective, ANY;
    /// The level of the quantile loss (0.5 if unset), or several levels that never cross.
    quantile: Quantiles, ANY;
    /// Where the Huber loss turns linear, in the target's units. Unset, it is the median distance
    /// from the targets' median, of those that differ from it.
    huber_delta: f64, POSITIVE;
    /// The power of the Tweedie loss: near 1 it is Poisson's, near 2 gamma's.
    tweedie_variance_power: f64 = 1.5, between(1, 2);
    /// Multiplies the weights of each class's training rows.
    class_weight: ClassWeights, ANY;
    /// The metrics measured after each round, such as `auc` or `ndcg@5`. The last drives early
    /// stopping. Unset, it is the loss's own.
    eval_metric: Vec<String>, ANY;
    /// The order in which nodes are split. Unset with `max_leaves` set, it is leafwise.
    grow_policy: GrowPolicy = GrowPolicy::Depthwise, ANY;
    /// The most layers in a tree. Unset with `max_leaves` set, only the leaves are limited.
    max_depth: u32 = 6, within(1, MAX_DEPTH as i32);
    /// The most leaves in a tree.
    max_leaves: u32, within(2, 1 << 24);
    /// The most bins of a number feature, the one for missing values included.
    max_bin: u32 = 256, within(3, 65_536);
    /// The least summed Hessian in a leaf, with the weights rescaled to a mean of 1.
    min_child_weight: f64 = 1.0, NOT_NEGATIVE;
    /// The fewest training rows in a leaf.
    min_child_samples: u32 = 1, NOT_NEGATIVE;
    /// The cost of a split (the tree complexity): its gain must be larger than this.
    min_split_gain: f64 = 0.0, NOT_NEGATIVE;
    /// Whether splits that gain too little are rejected as they are found, or after growing.
    pruning: Pruning = Pruning::Pre, ANY;
    /// The L1 penalty on leaf values, against sums of gradients.
    reg_alpha: f64 = 0.0, NOT_NEGATIVE;
    /// The L2 penalty on leaf values, against sums of Hessians.
    reg_lambda: f64 = 1.0, NOT_NEGATIVE;
    /// The share of rows that each round grows its trees from.
    subsample: f64 = 1.0, SHARE;
    /// The share of features that each tree may use.
    colsample_bytree: f64 = 1.0, SHARE;
    /// The share of the tree's features that each layer may use.
    colsample_bylevel: f64 = 1.0, SHARE;
    /// The share of the layer's features that each node may use.
    colsample_bynode: f64 = 1.0, SHARE;
    /// Try only this many thresholds of each number feature at a node, at a random phase. Few make
    /// the model smoother; 0 tries them all.
    random_cuts: u32 = 0, NOT_NEGATIVE;
    /// Draws each node's value towards its parent's, as if this many more rows had that value.
    leaf_smoothing: f64 = 0.0, NOT_NEGATIVE;
    /// The most distinct features that the whole model may use.
    max_features_used: u32, POSITIVE;
    /// Number columns that may only raise (1) or only lower (-1) the prediction.
    monotone_constraints: Directions, ANY;
    /// Groups of columns. A branch uses the columns of one group only; those in no group form
    /// one more.
    interaction_constraints: Vec<Vec<ColumnRef>>, ANY;
    /// Number columns to treat as categories.
    categorical_features: Vec<ColumnRef>, ANY;
    /// Stop after this many rounds without a better validation score, and keep the best round.
    /// Without a validation set, rows are held out to find that round, then all rows are fitted.
    early_stopping_rounds: u32, POSITIVE;
    /// Refresh the gradients after every layer, and give every leaf a Newton step each time.
    layer_by_layer: bool = false, ANY;
    /// Grow each layer from about this many rows, drawn anew for each layer.
    examples_per_layer: u32, POSITIVE;
    /// How several classes, labels or targets share trees.
    multiclass: Multiclass = Multiclass::PerClass, ANY;
    /// Start from the best constant scores instead of zero.
    center_bias: bool = true, ANY;
    /// Centring stops once a round changes the bias by no more than this, summed over the
    /// outputs. For a regression target it is a share of the target's range.
    centering_epsilon: f64 = 0.01, NOT_NEGATIVE;
    /// Centring stops after this many rounds in any case.
    max_centering_rounds: u32 = 50, POSITIVE;
    /// The probability that an earlier round is left out while a new one is grown.
    dropout: f64 = 0.0, within(0, 1);
    /// The probability that a round leaves nothing out, whatever `dropout` is.
    skip_dropout: f64 = 0.0, within(0, 1);
    /// Predict with the average of the models after each of this many last rounds.
    average_last_rounds: u32, POSITIVE;
    /// Predict with the average of the models after each round in this last share of them.
    average_last_share: f64, SHARE;
    /// Stop after this many seconds with the best model so far.
    time_budget: f64, POSITIVE;
    /// A folder in which progress is saved, and from which the same fit resumes.
    checkpoint: String, ANY;
    /// The memory that a fit may take. Files are then read in blocks, and what does not fit is
    /// kept in the scratch folder. It never changes the model.
    memory_limit: Size, ANY;
    /// The folder for what does not fit in `memory_limit`. Unset, it is the system's temporary one.
    scratch: String, ANY;
    /// The number of threads; -1 or 0 uses all that are available. It never changes the model.
    n_jobs: i32 = -1, within(-1, 1024);
    /// The seed of every random choice.
    random_state: u64 = 0, NOT_NEGATIVE;
}

impl Params {
    /// Without those that say where and with what a fit runs, which never change its model.
    #[must_use]
    pub fn portable(self) -> Self {
        Self { n_jobs: None, checkpoint: None, memory_limit: None, scratch: None, ..self }
    }

    /// The threads that `n_jobs` asks for.
    pub fn threads(&self) -> Threads {
        match usize::try_from(self.n_jobs()) {
            Ok(count @ 1..) => Threads::Exactly(count),
            _ => Threads::All,
        }
    }
}
