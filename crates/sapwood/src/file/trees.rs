//! An ensemble as packed columns, which decode far faster than a message for each node.

use std::vec::IntoIter;

use sapwood_boost::{Branch, Ensemble, Missing, Node, Rule, Split, Threshold, Tree};
use sapwood_core::Link;

use super::{Codes, Decoded, Fault};

const LINKS: Codes<Link> =
    Codes(&[Link::Identity, Link::Logistic, Link::Softmax, Link::Log, Link::Sorted]);

/// A node's kind is in the low bits of its byte, and flags for missing values in the high ones.
const LEAF: u8 = 0;
const FLOAT_SPLIT: u8 = 1;
const INTEGER_SPLIT: u8 = 2;
const LEVELS_SPLIT: u8 = 3;
const MISSING_LEFT: u8 = 0x40;
const ZERO_IS_MISSING: u8 = 0x80;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct EnsembleMessage {
    #[prost(uint64, tag = "1")]
    features: u64,
    #[prost(double, repeated, tag = "2")]
    bias: Vec<f64>,
    #[prost(uint32, tag = "3")]
    link: u32,
    #[prost(double, tag = "4")]
    grid: f64,

    // One entry a tree.
    #[prost(uint32, repeated, tag = "5")]
    rounds: Vec<u32>,
    #[prost(double, repeated, tag = "6")]
    weights: Vec<f64>,
    #[prost(uint32, repeated, tag = "7")]
    first_outputs: Vec<u32>,
    #[prost(uint32, repeated, tag = "8")]
    output_counts: Vec<u32>,
    #[prost(uint32, repeated, tag = "9")]
    node_counts: Vec<u32>,

    // One entry a node, and for `values` one a node and output.
    #[prost(bytes = "vec", tag = "10")]
    kinds: Vec<u8>,
    #[prost(double, repeated, tag = "11")]
    covers: Vec<f64>,
    #[prost(double, repeated, tag = "12")]
    values: Vec<f64>,

    // One entry a split, and for `children` two.
    #[prost(double, repeated, tag = "13")]
    gains: Vec<f64>,
    #[prost(uint32, repeated, tag = "14")]
    split_features: Vec<u32>,
    #[prost(uint32, repeated, tag = "15")]
    children: Vec<u32>,

    // One entry a split of the matching kind.
    #[prost(double, repeated, tag = "16")]
    float_thresholds: Vec<f64>,
    #[prost(sint64, repeated, tag = "17")]
    integer_thresholds: Vec<i64>,
    #[prost(uint32, repeated, tag = "18")]
    level_counts: Vec<u32>,
    #[prost(uint32, repeated, tag = "19")]
    levels: Vec<u32>,
}

impl EnsembleMessage {
    pub(super) fn new(ensemble: &Ensemble) -> Self {
        let mut message = Self {
            features: ensemble.features as u64,
            bias: ensemble.bias.clone(),
            link: LINKS.code(ensemble.link),
            grid: ensemble.grid,
            ..Self::default()
        };
        for tree in &ensemble.trees {
            message.rounds.push(tree.round);
            message.weights.push(tree.weight);
            message.first_outputs.push(tree.outputs.start as u32);
            message.output_counts.push(tree.outputs.len() as u32);
            message.node_counts.push(tree.nodes.len() as u32);
            message.values.extend(&tree.values);
            tree.nodes.iter().for_each(|node| message.push_node(node));
        }
        message
    }

    fn push_node(&mut self, node: &Node) {
        self.covers.push(node.cover);
        let Some(Branch { split, children }) = &node.branch else {
            return self.kinds.push(LEAF);
        };
        self.gains.push(node.gain);
        self.split_features.push(split.feature);
        self.children.extend(children);
        let kind = match &split.rule {
            Rule::AtMost(Threshold::Float(threshold)) => {
                self.float_thresholds.push(*threshold);
                FLOAT_SPLIT
            }
            Rule::AtMost(Threshold::Integer(threshold)) => {
                self.integer_thresholds.push(*threshold);
                INTEGER_SPLIT
            }
            Rule::Levels(levels) => {
                self.level_counts.push(levels.len() as u32);
                self.levels.extend(levels);
                LEVELS_SPLIT
            }
        };
        let direction = if split.missing_left { MISSING_LEFT } else { 0 };
        let zero = if split.missing == Missing::NullOrZero { ZERO_IS_MISSING } else { 0 };
        self.kinds.push(kind | direction | zero);
    }

    /// The ensemble, which has yet to be validated.
    pub(super) fn decode(self) -> Decoded<Ensemble> {
        let mut nodes = NodeColumns {
            kinds: self.kinds.into(),
            covers: self.covers.into(),
            gains: self.gains.into(),
            features: self.split_features.into(),
            children: self.children.into(),
            float_thresholds: self.float_thresholds.into(),
            integer_thresholds: self.integer_thresholds.into(),
            level_counts: self.level_counts.into(),
            levels: self.levels.into(),
        };
        let (mut weights, mut values) = (Packed::from(self.weights), Packed::from(self.values));
        let mut first_outputs = Packed::from(self.first_outputs);
        let mut output_counts = Packed::from(self.output_counts);
        let mut node_counts = Packed::from(self.node_counts);
        let trees = self.rounds.into_iter().map(|round| {
            let (first, outputs) = (first_outputs.one()? as usize, output_counts.one()? as usize);
            let count = node_counts.one()? as usize;
            Ok(Tree {
                round,
                weight: weights.one()?,
                outputs: first..first.saturating_add(outputs),
                values: values.many(count.saturating_mul(outputs))?,
                nodes: nodes.tree(count)?,
            })
        });
        let trees = trees.collect::<Decoded<_>>()?;
        if nodes.kinds.left() + values.left() + weights.left() > 0 {
            return Err(Fault::damaged("it has nodes that belong to no tree"));
        }
        Ok(Ensemble {
            features: usize::try_from(self.features).map_err(Fault::damaged)?,
            bias: self.bias,
            link: LINKS.value(self.link, "link")?,
            grid: self.grid,
            trees,
        })
    }
}

/// The unread part of a column. A count from the file is checked against it before allocating.
struct Packed<T>(IntoIter<T>);

impl<T> From<Vec<T>> for Packed<T> {
    fn from(values: Vec<T>) -> Self {
        Self(values.into_iter())
    }
}

impl<T> Packed<T> {
    fn left(&self) -> usize {
        self.0.len()
    }

    fn one(&mut self) -> Decoded<T> {
        self.0.next().ok_or_else(too_short)
    }

    fn many(&mut self, count: usize) -> Decoded<Vec<T>> {
        if count > self.left() {
            Err(too_short())
        } else {
            Ok(self.0.by_ref().take(count).collect())
        }
    }
}

fn too_short() -> Fault {
    Fault::damaged("its trees end early")
}

struct NodeColumns {
    kinds: Packed<u8>,
    covers: Packed<f64>,
    gains: Packed<f64>,
    features: Packed<u32>,
    children: Packed<u32>,
    float_thresholds: Packed<f64>,
    integer_thresholds: Packed<i64>,
    level_counts: Packed<u32>,
    levels: Packed<u32>,
}

impl NodeColumns {
    fn tree(&mut self, count: usize) -> Decoded<Vec<Node>> {
        let covers = self.covers.many(count)?;
        let mut nodes = Vec::with_capacity(count);
        for cover in covers {
            nodes.push(match self.kinds.one()? {
                LEAF => Node { cover, gain: 0.0, branch: None },
                kind => Node { cover, gain: self.gains.one()?, branch: Some(self.branch(kind)?) },
            });
        }
        Ok(nodes)
    }

    fn branch(&mut self, kind: u8) -> Decoded<Branch> {
        let rule = match kind & !(MISSING_LEFT | ZERO_IS_MISSING) {
            FLOAT_SPLIT => Rule::AtMost(Threshold::Float(self.float_thresholds.one()?)),
            INTEGER_SPLIT => Rule::AtMost(Threshold::Integer(self.integer_thresholds.one()?)),
            LEVELS_SPLIT => Rule::Levels(self.levels.many(self.level_counts.one()? as usize)?),
            _ => return Err(Fault::unknown("kind of split")),
        };
        let split = Split {
            feature: self.features.one()?,
            rule,
            missing: if kind & ZERO_IS_MISSING == 0 { Missing::Null } else { Missing::NullOrZero },
            missing_left: kind & MISSING_LEFT != 0,
        };
        Ok(Branch { split, children: [self.children.one()?, self.children.one()?] })
    }
}
