//! Which features a tree, a layer and a node may use.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use sapwood_core::random::{Key, Purpose};

use crate::bins::Layout;
use crate::constraints::{Constraints, Place};
use crate::histogram::{GroupSelection, select};
use crate::params::MAX_DEPTH;
use crate::plan::Plan;

/// The binned features of one tree.
#[derive(Debug)]
pub(crate) struct TreeFeatures {
    layout: Arc<Layout>,
    /// Ascending.
    features: Vec<usize>,
    pub selection: Vec<GroupSelection>,
    by_layer: Vec<OnceLock<Vec<usize>>>,
    /// The share and the key for layers, then for nodes.
    draws: [(f64, Key); 2],
    cut_key: Key,
}

impl TreeFeatures {
    /// Draws a tree's features among those whose source `is_allowed`.
    pub fn draw(
        plan: &Plan,
        layout: &Arc<Layout>,
        round: u32,
        tree: usize,
        is_allowed: impl Fn(usize) -> bool,
    ) -> Self {
        let key = |purpose| plan.key(purpose, round).with(tree as u64);
        let params = &plan.params;
        let allowed =
            (0..layout.features.len()).filter(|&it| is_allowed(layout.features[it].source));
        let allowed: Vec<usize> = allowed.collect();
        let features = sample(&allowed, params.colsample_bytree(), key(Purpose::TreeFeatures));
        let draws = [
            (params.colsample_bylevel(), key(Purpose::LayerFeatures)),
            (params.colsample_bynode(), key(Purpose::NodeFeatures)),
        ];
        Self::new(layout, features.into_owned(), draws, key(Purpose::Cuts))
    }

    fn new(
        layout: &Arc<Layout>,
        features: Vec<usize>,
        draws: [(f64, Key); 2],
        cut_key: Key,
    ) -> Self {
        let mut is_chosen = vec![false; layout.features.len()];
        features.iter().for_each(|&feature| is_chosen[feature] = true);
        let layers = if draws[0].0 < 1.0 { MAX_DEPTH as usize } else { 0 };
        Self {
            layout: Arc::clone(layout),
            selection: select(layout, |feature| is_chosen[feature]),
            features,
            by_layer: vec![OnceLock::new(); layers],
            draws,
            cut_key,
        }
    }

    /// Those of these features whose source `is_allowed`.
    pub fn restrict(&self, is_allowed: impl Fn(usize) -> bool) -> Self {
        let kept = self.features.iter().filter(|&&it| is_allowed(self.layout.features[it].source));
        Self::new(&self.layout, kept.copied().collect(), self.draws, self.cut_key)
    }

    /// Decides which thresholds a node tries, if it tries only some.
    pub fn cut_key(&self, layer: u32, place: &Place) -> Key {
        self.cut_key.with(layer.into()).with(place.path.0)
    }

    /// The features that a node may use in a layer, ascending.
    pub fn of_node(
        &self,
        layer: u32,
        place: &Place,
        constraints: &Constraints,
    ) -> Cow<'_, [usize]> {
        let [(layer_share, layer_key), (node_share, node_key)] = self.draws;
        let of_layer = self.by_layer.get(layer as usize).map_or(&self.features, |cached| {
            let key = layer_key.with(layer.into());
            cached.get_or_init(|| sample(&self.features, layer_share, key).into_owned())
        });
        let key = node_key.with(layer.into()).with(place.path.0);
        if !place.restricts_features() {
            return sample(of_layer, node_share, key);
        }
        let is_allowed =
            |feature: &usize| constraints.allows(place, self.layout.features[*feature].source);
        let allowed: Vec<usize> = of_layer.iter().copied().filter(is_allowed).collect();
        Cow::Owned(sample(&allowed, node_share, key).into_owned())
    }
}

/// The `share` of `features`, and at least one, with the lowest draws.
///
/// Draws go by position among the binned features, so a constant column changes none.
fn sample(features: &[usize], share: f64, key: Key) -> Cow<'_, [usize]> {
    let wanted = ((features.len() as f64 * share).round() as usize).max(1);
    if wanted >= features.len() {
        return Cow::Borrowed(features);
    }
    let draw = |feature: usize| key.bits(feature as u64);
    let mut draws: Vec<u64> = features.iter().map(|&feature| draw(feature)).collect();
    let limit = *draws.select_nth_unstable(wanted).1;
    features.iter().copied().filter(|&feature| draw(feature) < limit).collect()
}
