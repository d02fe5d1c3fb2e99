//! Beam search with a scoring function of the caller's own.

use sapwood_retrieval::{Beam, DEFAULT_BEAM, Mask};
use sapwood_table::Level;

use super::TreeIndex;
use crate::retriever::{Found, Search};
use crate::{Error, Result};

impl TreeIndex {
    /// Runs a beam search for each of some requests, leaving out the items that it has `seen`.
    ///
    /// `score(requests, ids)` is called once for each level that needs it, with a request's
    /// position and a node's id for each pair to be scored. Nodes compete on their own scores, and
    /// ties go to the lower code.
    pub fn beam_search<E: From<Error>>(
        &self,
        seen: &[impl AsRef<[Level]>],
        search: &Search,
        mut score: impl FnMut(&[usize], &[u64]) -> Result<Vec<f32>, E>,
    ) -> Result<Vec<Found<'_>>, E> {
        let (shape, width, all) =
            (self.shape(), search.width(DEFAULT_BEAM)?, Mask::all(self.shape()));
        let (mask, first_leaf) = (search.mask(shape, &self.items, &all), shape.leaves().start);
        let barred = seen.iter().map(|items| {
            let ranks = items.as_ref().iter().filter_map(|item| self.items.position(item));
            shape.covered(ranks.map(|rank| first_leaf + rank as u32), |node| mask.has(node))
        });
        let barred: Vec<_> = barred.collect();
        let admits = |at: usize, node: u32| mask.has(node) && !barred[at].contains(&node);
        let start = |at| Beam::start(shape, width, |node| admits(at, node));
        let (mut beams, mut found) =
            (Vec::from_iter((0..seen.len()).map(start)), vec![Vec::new(); seen.len()]);
        for level in 0..shape.height() {
            let due: Vec<_> = (0..beams.len()).filter(|&at| beams[at].level() == level).collect();
            let pairs = due
                .iter()
                .flat_map(|&at| beams[at].candidates().iter().map(move |&node| (at, node)));
            let (requests, ids): (Vec<_>, Vec<_>) =
                pairs.map(|(at, node)| (at, self.tree.ids()[node as usize])).unzip();
            if ids.is_empty() {
                continue;
            }
            let scores = score(&requests, &ids)?;
            check_scores(&scores, &ids)?;
            let mut scores = &scores[..];
            for at in due {
                let own = scores.split_off(..beams[at].candidates().len()).unwrap_or_default();
                if beams[at].is_at_leaves(shape) {
                    let best = beams[at].best(own, search.k).into_iter();
                    found[at] = best
                        .map(|(leaf, score)| (&self.items[(leaf - first_leaf) as usize], score))
                        .collect();
                } else {
                    beams[at].descend(shape, own, |node| admits(at, node));
                }
            }
        }
        Ok(found)
    }
}

fn check_scores(scores: &[f32], ids: &[u64]) -> Result<()> {
    let given = if scores.len() != ids.len() {
        format!("{} scores for {} nodes", scores.len(), ids.len())
    } else if let Some(at) = scores.iter().position(|score| score.is_nan()) {
        format!("NaN for the id {}", ids[at])
    } else {
        return Ok(());
    };
    Err(Error::Custom(format!("the scoring function gave {given}")))
}
