//! The parts of CatBoost's document that bear on predictions. It writes an empty list as `null`.

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub(crate) struct Document {
    pub(super) features_info: Features,
    #[serde(default)]
    pub(super) model_info: Value,
    pub(super) oblivious_trees: Option<Vec<ObliviousTree>>,
    pub(super) trees: Option<Vec<Node>>,
    pub(super) scale_and_bias: Option<(f64, Option<Numbers>)>,
}

#[derive(Deserialize)]
pub(super) struct Features {
    pub float_features: Option<Vec<Feature>>,
    pub categorical_features: Option<Vec<Feature>>,
    pub text_features: Option<Vec<Value>>,
    pub embedding_features: Option<Vec<Value>>,
    /// Only if the model was saved with its `pool`.
    pub cat_features_hash: Option<Vec<Name>>,
}

#[derive(Deserialize)]
pub(super) struct Feature {
    /// Among the features of its kind.
    pub feature_index: usize,
    /// Among all columns.
    pub flat_feature_index: u32,
    #[serde(default)]
    pub feature_id: String,
    #[serde(default)]
    pub has_nans: bool,
    #[serde(default)]
    pub nan_value_treatment: String,
}

#[derive(Deserialize)]
pub(super) struct Name {
    pub hash: i64,
    pub value: String,
}

#[derive(Deserialize)]
pub(super) struct ObliviousTree {
    /// Each gives one bit of a leaf's position, from the lowest.
    pub splits: Option<Vec<Split>>,
    /// By leaf, then output.
    pub leaf_values: Vec<f64>,
    pub leaf_weights: Option<Vec<f64>>,
}

/// A node of a tree of any other shape.
#[derive(Deserialize)]
pub(super) struct Node {
    pub split: Option<Split>,
    pub left: Option<Box<Node>>,
    pub right: Option<Box<Node>>,
    pub value: Option<Numbers>,
    pub weight: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct Split {
    pub split_type: String,
    pub float_feature_index: Option<usize>,
    pub border: Option<f64>,
    pub cat_feature_index: Option<usize>,
    /// The level's hash.
    pub value: Option<i64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Numbers {
    One(f64),
    Several(Vec<f64>),
}

impl Numbers {
    pub fn as_slice(&self) -> &[f64] {
        match self {
            Self::One(number) => std::slice::from_ref(number),
            Self::Several(numbers) => numbers,
        }
    }
}
