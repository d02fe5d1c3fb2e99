//! What the fuzz targets do with their input. The `sapwood` crate's tests run the same code on
//! seeded mutations.

pub mod targets;

use std::fs;
use std::path::Path;

/// Puts a target's seeds in its corpus, before libFuzzer reads that.
pub fn write_seeds(target: &targets::Target) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target.name);
    fs::create_dir_all(&folder).unwrap();
    for (position, seed) in (target.seeds)().iter().enumerate() {
        fs::write(folder.join(format!("seed-{position}")), seed).unwrap();
    }
}
