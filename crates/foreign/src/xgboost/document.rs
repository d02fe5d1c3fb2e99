//! The parts of XGBoost's document that bear on predictions, from version 1.0 on.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Parameters, all of which XGBoost spells as text.
pub(super) type Settings = BTreeMap<String, String>;

#[derive(Deserialize)]
pub(crate) struct Document {
    pub(super) learner: Learner,
    pub(super) version: [u32; 3],
}

#[derive(Deserialize)]
pub(super) struct Learner {
    #[serde(default)]
    pub attributes: Settings,
    #[serde(default)]
    pub feature_names: Vec<String>,
    #[serde(default)]
    pub feature_types: Vec<String>,
    pub gradient_booster: Booster,
    pub learner_model_param: Settings,
    pub objective: Objective,
}

#[derive(Deserialize)]
pub(super) struct Objective {
    pub name: String,
    #[serde(default)]
    pub quantile_loss_param: Settings,
    #[serde(default)]
    pub tweedie_regression_param: Settings,
}

/// Older versions wrap a booster with dropout around a plain one, and keep the weights beside it.
#[derive(Deserialize)]
pub(super) struct Booster {
    pub name: String,
    pub model: Option<Forest>,
    pub gbtree: Option<Box<Booster>>,
    pub weight_drop: Option<Vec<f64>>,
}

/// Nothing is required here, since a linear booster's `model` has none of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Forest {
    pub gbtree_model_param: Settings,
    pub trees: Vec<Tree>,
    /// The output of each tree.
    pub tree_info: Vec<u32>,
    /// The first tree of each round.
    pub iteration_indptr: Option<Vec<usize>>,
    pub weight_drop: Option<Vec<f64>>,
    pub cats: Categories,
}

#[derive(Default, Deserialize)]
pub(super) struct Categories {
    /// One for each feature, or none at all.
    pub enc: Vec<Names>,
}

/// Integers, or with `offsets` the signed bytes of texts.
#[derive(Deserialize)]
pub(super) struct Names {
    pub offsets: Option<Vec<usize>>,
    /// XGBoost's number for the integers' type.
    #[serde(default, rename = "type")]
    pub kind: u8,
    pub values: Vec<i64>,
}

#[derive(Deserialize)]
pub(super) struct Tree {
    pub tree_param: Settings,
    pub left_children: Vec<i64>,
    /// For a vector leaf, its position in `leaf_weights`.
    pub right_children: Vec<i64>,
    pub split_indices: Vec<u32>,
    /// For a leaf with one output, its value.
    pub split_conditions: Vec<f64>,
    pub default_left: Vec<Flag>,
    /// Holds the vector leaves by node, unless there are `leaf_weights`.
    pub base_weights: Vec<f64>,
    pub leaf_weights: Option<Vec<f64>>,
    pub loss_changes: Option<Vec<f64>>,
    pub sum_hessian: Option<Vec<f64>>,
    /// 1 for a split of categories.
    #[serde(default)]
    pub split_type: Vec<u8>,
    #[serde(default)]
    pub categories_nodes: Vec<usize>,
    #[serde(default)]
    pub categories_segments: Vec<usize>,
    #[serde(default)]
    pub categories_sizes: Vec<usize>,
    #[serde(default)]
    pub categories: Vec<u32>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub(super) enum Flag {
    Number(u8),
    Bool(bool),
}

impl Flag {
    pub fn is_set(self) -> bool {
        match self {
            Self::Number(number) => number != 0,
            Self::Bool(truth) => truth,
        }
    }
}
