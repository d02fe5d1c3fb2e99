use sapwood::Model;

use super::exercise::exercise;
use super::{Target, files, resealed};

/// The model file, past its checksum.
pub const MODEL: Target = Target {
    name: "model",
    seeds: || {
        let folders = ["crates/sapwood/tests/fixtures"];
        folders.iter().flat_map(|folder| files(folder, ".sapwood")).collect()
    },
    check: |bytes| Model::from_bytes(&resealed(bytes)).map(exercise).is_ok(),
};
