use sapwood::Model;

use super::exercise::exercise;
use super::{Target, files};

/// The models of XGBoost, LightGBM and CatBoost.
pub const IMPORT: Target = Target {
    name: "import",
    seeds: || files("tests/fixtures/foreign", "-"),
    check: |bytes| Model::import_bytes(bytes).map(exercise).is_ok(),
};
