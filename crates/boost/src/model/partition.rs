//! Sends rows down a tree in the plainest way. Compiled prediction is tested against this.

use sapwood_core::{Column, Error, Features, MISSING_INTEGER, Result, threads};

use super::{Missing, Rule, Split, Tree};

impl Split {
    /// Whether a row goes to the left child.
    ///
    /// # Panics
    /// If the feature is absent or of the wrong kind for the rule.
    pub fn sends_left(&self, features: &Features<'_>, row: usize) -> bool {
        let feature = self.feature as usize;
        let zero_is_missing = self.missing == Missing::NullOrZero;
        let present = match (&self.rule, features.columns().get(feature)) {
            (Rule::Levels(set), Some(Column::Levels { codes, levels })) => {
                (codes[row] < *levels).then(|| set.binary_search(&codes[row]).is_ok())
            }
            (Rule::Levels(set), Some(Column::LevelSets(sets))) => {
                Some(sets.row(row).iter().any(|code| set.binary_search(code).is_ok()))
            }
            (Rule::AtMost(threshold), Some(Column::I64(values))) => {
                let missing = values[row] == MISSING_INTEGER || zero_is_missing && values[row] == 0;
                (!missing).then(|| values[row] <= threshold.floor_i64())
            }
            (Rule::AtMost(threshold), _) => {
                let value = float(features, feature, row);
                let missing =
                    value.is_nan() || zero_is_missing && value.abs() <= Missing::ZERO_BAND;
                (!missing).then(|| value <= threshold.floor_f64())
            }
            (Rule::Levels(_), _) => panic!("feature {feature} is not categorical"),
        };
        present.unwrap_or(self.missing_left)
    }

    /// Fails unless `features` has this split's feature, of the kind that its rule needs.
    pub(crate) fn check(&self, features: &Features<'_>) -> Result<()> {
        check_kind(features, self.feature as usize, matches!(self.rule, Rule::Levels(_)))
    }
}

/// Fails unless `features` has this feature, of this kind.
#[inline]
pub(crate) fn check_kind(features: &Features<'_>, feature: usize, categorical: bool) -> Result<()> {
    let column = features.columns().get(feature);
    if (column.is_some() || feature < features.count())
        && categorical == matches!(column, Some(Column::Levels { .. } | Column::LevelSets(_)))
    {
        return Ok(());
    }
    Err(wrong_kind(feature, categorical))
}

#[cold]
fn wrong_kind(feature: usize, categorical: bool) -> Error {
    let kind = if categorical { "categories" } else { "numbers" };
    Error::Data(format!("the model needs {kind} as feature {feature}"))
}

fn float(features: &Features<'_>, feature: usize, row: usize) -> f64 {
    match (features.columns().get(feature), features.sparse()) {
        (Some(Column::F32(values)), _) => f64::from(values[row]),
        (Some(Column::F64(values)), _) => values[row],
        (None, Some(sparse)) => {
            let wanted = feature - features.columns().len();
            let entry = sparse.row(row).find(|&(column, _)| column == wanted);
            entry.map_or(sparse.absent(), |(_, value)| value)
        }
        _ => panic!("feature {feature} is not a number"),
    }
}

impl Tree {
    /// The leaf that each row reaches from the root. A tree without nodes puts every row at 0.
    pub fn partition(&self, features: &Features<'_>) -> Result<Vec<u32>> {
        let mut nodes = vec![0; features.rows()];
        self.resume_partition(features, &mut nodes)?;
        Ok(nodes)
    }

    /// Moves each row from its node in `nodes` down to a leaf, as after a layer has been added.
    ///
    /// A tree without nodes puts every row at 0. A node that the tree lacks is an error, and
    /// leaves `nodes` as it was.
    pub fn resume_partition(&self, features: &Features<'_>, nodes: &mut [u32]) -> Result<()> {
        const CHUNK_ROWS: usize = 4096;
        if nodes.len() != features.rows() {
            let (given, rows) = (nodes.len(), features.rows());
            return Err(Error::Data(format!("{given} nodes were given for {rows} rows")));
        }
        if self.nodes.is_empty() {
            nodes.fill(0);
            return Ok(());
        }
        if let Some(row) = nodes.iter().position(|&node| node as usize >= self.nodes.len()) {
            let (node, count) = (nodes[row], self.nodes.len());
            return Err(Error::Data(format!(
                "row index {row} is at node {node}, but the tree has {count} nodes"
            )));
        }
        self.splits().try_for_each(|split| split.check(features))?;
        threads::map(nodes.chunks_mut(CHUNK_ROWS).enumerate(), |(chunk, nodes)| {
            for (row, node) in (chunk * CHUNK_ROWS..).zip(nodes) {
                while let Some(branch) = &self.nodes[*node as usize].branch {
                    *node = branch.children[usize::from(!branch.split.sends_left(features, row))];
                }
            }
        });
        Ok(())
    }
}
