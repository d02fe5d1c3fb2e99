//! Columns whose values stand in folder names, as in `sales/year=2026/part-0.parquet`.

use std::path::Path;

use super::chunk::Chunk;
use crate::raw::CellBlock;
use crate::{Cells, RawColumn};

/// How Hive, Spark and pyarrow spell a missing value.
const MISSING: &str = "__HIVE_DEFAULT_PARTITION__";

/// The names and values that the folders above one file give.
pub(super) struct Partitions(Vec<(String, String)>);

impl Partitions {
    /// Only the folders that a glob or a search of a folder found count, not those `given`.
    pub fn of(file: &Path, given: &Path) -> Self {
        let (folder, mut given) = (file.parent().unwrap_or(file), given.iter());
        let found = folder.iter().filter(|&part| part != ".");
        let found = found.skip_while(|&part| given.find(|&part| part != ".") == Some(part));
        let pairs = found.filter_map(|part| part.to_str()?.split_once('='));
        let value = |value| if value == MISSING { String::new() } else { unescaped(value) };
        Self(pairs.map(|(name, spelt)| (unescaped(name), value(spelt))).collect())
    }

    /// Adds those of the columns that the file does not have itself.
    pub fn add_to(&self, chunk: &mut Chunk) {
        for (name, value) in &self.0 {
            if !chunk.names.contains(name) {
                let cells = CellBlock::repeating(value, chunk.rows());
                chunk.names.push(name.clone());
                chunk.columns.push(RawColumn::Cells(Cells::new(cells)));
            }
        }
    }
}

fn unescaped(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into()
}
