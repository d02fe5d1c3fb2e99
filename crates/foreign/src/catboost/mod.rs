//! CatBoost's JSON.
//!
//! It rounds a number to 32 bits and goes right if that is above the border. A category goes right
//! if the hash of its text is the split's.

mod document;
mod loss;

use std::collections::{BTreeMap, HashMap};

use document::{Document, Feature, Features, Node, ObliviousTree};
use sapwood_boost::{Rule, Tree};
use sapwood_table::{Level, Levels, Lookup};

use crate::draft::{self, Draft};
use crate::error::entry;
use crate::single::rounds_to_at_most;
use crate::tree::{self, Found};
use crate::{Error, Imported, Library, Result};

pub(crate) fn read(document: Document) -> Result<Imported> {
    let Document { features_info, model_info, oblivious_trees, trees, scale_and_bias } = document;
    let columns = Columns::new(&features_info)?;
    let (oblivious, others) = (oblivious_trees.unwrap_or_default(), trees.unwrap_or_default());
    let (weight, bias) = scale_and_bias.unwrap_or((1.0, None));
    let bias = bias.as_ref().map_or(&[][..], |bias| bias.as_slice());
    let outputs = draft::outputs(match (oblivious.first(), others.first()) {
        (Some(tree), _) => tree.leaf_values.len().unbounded_shr(depth(tree) as u32),
        (_, Some(root)) => {
            let leftmost = std::iter::successors(Some(root), |node| node.left.as_deref()).last();
            leftmost.and_then(|leaf| leaf.value.as_ref()).map_or(0, |it| it.as_slice().len())
        }
        _ => bias.len(),
    })?;
    let bias = match bias {
        [] | [0.0] => vec![0.0; outputs],
        _ if bias.len() == outputs => bias.into(),
        _ => return Err(Error::damaged("it does not have a bias for each output")),
    };
    let goal = loss::goal(&model_info, outputs)?;

    let built = (oblivious.iter().map(|tree| columns.oblivious_tree(tree, outputs)))
        .chain(others.iter().map(|root| columns.tree(root, outputs)));
    let trees = built.enumerate().map(|(round, tree)| {
        Ok(Tree { round: round as u32, weight, ..tree.map_err(Error::in_tree(round))? })
    });
    let has_classes = !goal.has_labels;
    let draft = Draft {
        library: Library::CatBoost,
        classes: if has_classes { loss::classes(&model_info)? } else { None },
        goal,
        bias,
        trees: trees.collect::<Result<_>>()?,
        features: columns.count(),
        names: columns.names(),
        kinds: BTreeMap::new(),
        coded: columns.categories.values().map(|it| (place(it), [].into())).collect(),
    };
    let names = features_info.cat_features_hash.iter().flatten();
    let names: HashMap<u32, &str> = names.map(|it| (it.hash as u32, it.value.as_str())).collect();
    draft.finish(|hashes| {
        let named = hashes.iter().map(|hash| Some(Level::Text((*names.get(hash)?).into())));
        let named = named.collect::<Option<_>>().and_then(|levels| Levels::new(levels).ok());
        named.unwrap_or_else(|| {
            let levels = Levels::new(hashes.iter().copied().map(Level::hashed).collect());
            levels.expect("the hashes are distinct").with_lookup(Lookup::Hash)
        })
    })
}

fn place(feature: &Feature) -> usize {
    feature.flat_feature_index as usize
}

fn depth(tree: &ObliviousTree) -> usize {
    tree.splits.as_ref().map_or(0, Vec::len)
}

/// The features of each kind, by the numbers that splits give them.
struct Columns<'a> {
    numbers: HashMap<usize, &'a Feature>,
    categories: HashMap<usize, &'a Feature>,
}

impl<'a> Columns<'a> {
    fn new(features: &'a Features) -> Result<Self> {
        if features.text_features.is_some() || features.embedding_features.is_some() {
            return Err(Error::unsupported("text or embedding features"));
        }
        let numbered = |list: &'a Option<Vec<Feature>>| {
            list.iter().flatten().map(|feature| (feature.feature_index, feature)).collect()
        };
        let numbers = numbered(&features.float_features);
        Ok(Self { numbers, categories: numbered(&features.categorical_features) })
    }

    fn all(&self) -> impl Iterator<Item = &'a Feature> {
        self.numbers.values().chain(self.categories.values()).copied()
    }

    fn count(&self) -> usize {
        self.all().map(|feature| place(feature) + 1).max().unwrap_or(0)
    }

    /// Empty if the columns had no names but their positions.
    fn names(&self) -> Vec<String> {
        let names: BTreeMap<_, _> = self.all().map(|it| (place(it), &it.feature_id)).collect();
        let are_positions = names.iter().all(|(place, name)| **name == place.to_string());
        let is_named = names.len() == self.count() && !are_positions;
        names.into_values().filter(|_| is_named).cloned().collect()
    }

    /// `children` are CatBoost's left and right.
    fn fork<Id>(&self, split: &document::Split, children: [Id; 2]) -> Result<Found<Id>> {
        let lacking = || Error::damaged("a split lacks its feature or its value");
        let feature = |of_kind: &HashMap<usize, &'a Feature>, index: Option<usize>| {
            index.and_then(|index| of_kind.get(&index).copied()).ok_or_else(lacking)
        };
        let [left, right] = children;
        let (split, children) = match split.split_type.as_str() {
            "FloatFeature" => {
                let feature = feature(&self.numbers, split.float_feature_index)?;
                let rule =
                    Rule::AtMost(rounds_to_at_most(split.border.ok_or_else(lacking)? as f32));
                let is_highest = feature.has_nans && feature.nan_value_treatment == "AsTrue";
                (tree::split(feature.flat_feature_index, rule, !is_highest), [left, right])
            }
            "OneHotFeature" => {
                let feature = feature(&self.categories, split.cat_feature_index)?;
                let rule = Rule::Levels(vec![split.value.ok_or_else(lacking)? as u32]);
                (tree::split(feature.flat_feature_index, rule, false), [right, left])
            }
            "OnlineCtr" => {
                return Err(Error::unsupported(
                    "target statistics of categories (CTRs; a large `one_hot_max_size` avoids them)",
                ));
            }
            other => return Err(Error::unsupported(format!("splits of the type `{other:.60}`"))),
        };
        Ok(Found::Fork { split, gain: None, children })
    }

    /// A node is known by the splits left to make and the high bits of its leaves' positions.
    fn oblivious_tree(&self, stored: &ObliviousTree, outputs: usize) -> Result<Tree> {
        let splits = stored.splits.as_deref().unwrap_or_default();
        let leaves = 2usize.saturating_pow(splits.len() as u32);
        if leaves.checked_mul(outputs) != Some(stored.leaf_values.len()) {
            return Err(Error::damaged("the leaves do not match the splits"));
        }
        tree::build((splits.len(), 0), 0..outputs, |(left_to_make, bits): (usize, usize)| {
            if let Some(next) = left_to_make.checked_sub(1) {
                return self.fork(&splits[next], [(next, 2 * bits), (next, 2 * bits + 1)]);
            }
            let weights = stored.leaf_weights.as_ref();
            Ok(Found::Leaf {
                cover: weights.map_or(Ok(1.0), |weights| entry(weights, bits, "leaf_weights"))?,
                values: stored.leaf_values[bits * outputs..][..outputs].into(),
            })
        })
    }

    fn tree(&self, root: &Node, outputs: usize) -> Result<Tree> {
        let lacking = || Error::damaged("a node has neither a value nor two children");
        // Room is made for the values of every node, so the leaves must really hold that many.
        let mut waiting = vec![root];
        while let Some(node) = waiting.pop() {
            match (&node.value, &node.left, &node.right) {
                (Some(values), ..) if values.as_slice().len() == outputs => {}
                (None, Some(left), Some(right)) => waiting.extend([&**left, &**right]),
                _ => return Err(lacking()),
            }
        }
        tree::build(root, 0..outputs, |node| match node {
            Node { value: Some(values), weight, .. } => {
                Ok(Found::Leaf { cover: weight.unwrap_or(1.0), values: values.as_slice().into() })
            }
            Node { split: Some(split), left: Some(left), right: Some(right), .. } => {
                self.fork(split, [&**left, &**right])
            }
            _ => Err(lacking()),
        })
    }
}
