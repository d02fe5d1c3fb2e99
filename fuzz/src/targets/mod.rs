//! One target for each parser. Any panic is a finding.

mod checkpoint;
mod exercise;
mod import;
mod libsvm;
mod model;
mod multislot;
mod paddle;

use std::fs;
use std::path::Path;

/// A parser, and whatever uses what it reads.
pub struct Target {
    /// The name of its program and of its corpus.
    pub name: &'static str,
    /// Real inputs, to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Returns whether the input was accepted.
    pub check: fn(&[u8]) -> bool,
}

pub use checkpoint::CHECKPOINT;
pub use import::IMPORT;
pub use libsvm::LIBSVM;
pub use model::MODEL;
pub use multislot::MULTISLOT;
pub use paddle::PADDLE;

/// Every target.
pub const ALL: [Target; 6] = [CHECKPOINT, IMPORT, LIBSVM, MODEL, MULTISLOT, PADDLE];

/// The contents of the files in one of the repository's folders whose names hold `part`.
fn files(folder: &str, part: &str) -> Vec<Vec<u8>> {
    let mut above = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let root = above.find(|it| it.join("pyproject.toml").exists()).unwrap();
    let entries = fs::read_dir(root.join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.file_name().unwrap().to_string_lossy().contains(part));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// Mends the length and the checksum in the header of a model or a checkpoint, so that a mutation
/// reaches what lies behind them.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if let Some((header, payload)) = bytes.split_at_mut_checked(24) {
        header[12..20].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        header[20..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    }
    bytes
}
