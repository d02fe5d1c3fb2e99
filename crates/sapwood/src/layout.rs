//! Which of the engine's features make up each of the user's columns.

use std::ops::Range;

use sapwood_table::{Kind, Schema};

/// Columns are numbered by field, then by sparse column.
pub(crate) struct Layout<'a> {
    pub(crate) schema: &'a Schema,
    /// For each dense column, the feature after its last.
    ends: Vec<usize>,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(schema: &'a Schema) -> Self {
        let widths = schema.fields.iter().map(|field| field.kind.width());
        let add = |end: &mut usize, width| {
            *end += width;
            Some(*end)
        };
        Self { schema, ends: widths.scan(0, add).collect() }
    }

    pub(crate) fn columns(&self) -> usize {
        self.ends.len() + self.schema.sparse_columns
    }

    fn dense_features(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(crate) fn column_of(&self, feature: usize) -> usize {
        self.ends.partition_point(|&end| end <= feature)
            + feature.saturating_sub(self.dense_features())
    }

    pub(crate) fn features_of(&self, column: usize) -> Range<usize> {
        let end = self.ends.get(column).copied();
        let end = end.unwrap_or_else(|| self.dense_features() + column - self.ends.len() + 1);
        end - self.kind(column).width()..end
    }

    pub(crate) fn kind(&self, column: usize) -> &'a Kind {
        self.schema.fields.get(column).map_or(&Kind::Number, |field| &field.kind)
    }

    /// The number of levels of a feature that holds categories or tags.
    pub(crate) fn levels(&self, feature: usize) -> Option<u32> {
        match self.kind(self.column_of(feature)) {
            Kind::Category(levels) | Kind::Tags(levels) => Some(levels.len() as u32),
            _ => None,
        }
    }
}
