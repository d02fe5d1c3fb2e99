//! An ensemble as packed columns, which decode far faster than a message for each node.

use prost::{decode_length_delimiter, encode_length_delimiter};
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
const SPLITS: [u8; 3] = [FLOAT_SPLIT, INTEGER_SPLIT, LEVELS_SPLIT];
const MISSING_LEFT: u8 = 0x40;
const ZERO_IS_MISSING: u8 = 0x80;
const FLAGS: u8 = MISSING_LEFT | ZERO_IS_MISSING;

/// The long columns are packed `double` and `uint32` fields. They are kept as the bytes that these
/// are in the file, so that nothing sizes or copies them value by value.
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
    #[prost(bytes = "vec", tag = "11")]
    covers: Vec<u8>,
    #[prost(bytes = "vec", tag = "12")]
    values: Vec<u8>,

    // One entry a split, and for `children` two.
    #[prost(bytes = "vec", tag = "13")]
    gains: Vec<u8>,
    #[prost(bytes = "vec", tag = "14")]
    split_features: Vec<u8>,
    #[prost(bytes = "vec", tag = "15")]
    children: Vec<u8>,

    // One entry a split of the matching kind.
    #[prost(bytes = "vec", tag = "16")]
    float_thresholds: Vec<u8>,
    #[prost(sint64, repeated, tag = "17")]
    integer_thresholds: Vec<i64>,
    #[prost(uint32, repeated, tag = "18")]
    level_counts: Vec<u32>,
    #[prost(uint32, repeated, tag = "19")]
    levels: Vec<u32>,
}

impl EnsembleMessage {
    pub(super) fn new(ensemble: &Ensemble) -> Self {
        let nodes: usize = ensemble.trees.iter().map(|tree| tree.nodes.len()).sum();
        let room = |bytes_a_node: usize| Vec::with_capacity(bytes_a_node * nodes);
        let mut message = Self {
            features: ensemble.features as u64,
            bias: ensemble.bias.clone(),
            link: LINKS.code(ensemble.link),
            grid: ensemble.grid,
            kinds: room(1),
            covers: room(8),
            values: room(8),
            gains: room(4),
            split_features: room(1),
            children: room(2),
            float_thresholds: room(4),
            ..Self::default()
        };
        for tree in &ensemble.trees {
            message.rounds.push(tree.round);
            message.weights.push(tree.weight);
            message.first_outputs.push(tree.outputs.start as u32);
            message.output_counts.push(tree.outputs.len() as u32);
            message.node_counts.push(tree.nodes.len() as u32);
            message.values.extend(tree.values.iter().flat_map(|value| value.to_le_bytes()));
            tree.nodes.iter().for_each(|node| message.push_node(node));
        }
        message
    }

    fn push_node(&mut self, node: &Node) {
        self.covers.extend(node.cover.to_le_bytes());
        let Some(Branch { split, children }) = &node.branch else {
            return self.kinds.push(LEAF);
        };
        self.gains.extend(node.gain.to_le_bytes());
        push_varint(&mut self.split_features, split.feature);
        children.iter().for_each(|&child| push_varint(&mut self.children, child));
        let kind = match &split.rule {
            Rule::AtMost(Threshold::Float(threshold)) => {
                self.float_thresholds.extend(threshold.to_le_bytes());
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
            kinds: Packed(&self.kinds),
            covers: Packed(self.covers.as_chunks().0),
            gains: Packed(self.gains.as_chunks().0),
            features: Packed(&self.split_features),
            children: Packed(&self.children),
            float_thresholds: Packed(self.float_thresholds.as_chunks().0),
            integer_thresholds: Packed(&self.integer_thresholds),
            level_counts: Packed(&self.level_counts),
            levels: Packed(&self.levels),
        };
        let (mut weights, mut values) = (Packed(&self.weights), Packed(self.values.as_chunks().0));
        let mut first_outputs = Packed(&self.first_outputs);
        let mut output_counts = Packed(&self.output_counts);
        let mut node_counts = Packed(&self.node_counts);
        let trees = self.rounds.iter().map(|&round| {
            let (first, outputs) = (first_outputs.one()? as usize, output_counts.one()? as usize);
            let count = node_counts.one()? as usize;
            let values = values.many(count.saturating_mul(outputs))?;
            Some(Tree {
                round,
                weight: weights.one()?,
                outputs: first..first.saturating_add(outputs),
                values: values.iter().copied().map(f64::from_le_bytes).collect(),
                nodes: nodes.tree(count)?,
            })
        });
        let Some(trees) = trees.collect() else {
            let is_known = |&kind: &u8| kind == LEAF || SPLITS.contains(&(kind & !FLAGS));
            return Err(match self.kinds.iter().all(is_known) {
                true => Fault::damaged("its trees end early"),
                false => Fault::unknown("kind of split"),
            });
        };
        if nodes.kinds.0.len() + values.0.len() + weights.0.len() > 0 {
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

/// A number is written as a length is.
fn push_varint(column: &mut Vec<u8>, number: u32) {
    encode_length_delimiter(number as usize, column).expect("a vector has room for any number");
}

/// The unread part of a column. A count from the file is checked against it before allocating.
struct Packed<'a, T>(&'a [T]);

impl<'a, T: Copy> Packed<'a, T> {
    fn one(&mut self) -> Option<T> {
        self.0.split_off_first().copied()
    }

    fn many(&mut self, count: usize) -> Option<&'a [T]> {
        self.0.split_off(..count)
    }
}

impl Packed<'_, u8> {
    #[inline(always)]
    fn varint(&mut self) -> Option<u32> {
        decode_length_delimiter(&mut self.0).ok()?.try_into().ok()
    }
}

struct NodeColumns<'a> {
    kinds: Packed<'a, u8>,
    covers: Packed<'a, [u8; 8]>,
    gains: Packed<'a, [u8; 8]>,
    features: Packed<'a, u8>,
    children: Packed<'a, u8>,
    float_thresholds: Packed<'a, [u8; 8]>,
    integer_thresholds: Packed<'a, i64>,
    level_counts: Packed<'a, u32>,
    levels: Packed<'a, u32>,
}

impl NodeColumns<'_> {
    /// `None` if a column ends early, or a split is of an unknown kind.
    fn tree(&mut self, count: usize) -> Option<Vec<Node>> {
        let leaf = |&cover| Node { cover: f64::from_le_bytes(cover), gain: 0.0, branch: None };
        let mut nodes: Vec<Node> = self.covers.many(count)?.iter().map(leaf).collect();
        for (node, &kind) in nodes.iter_mut().zip(self.kinds.many(count)?) {
            if kind != LEAF {
                node.gain = f64::from_le_bytes(self.gains.one()?);
                node.branch = Some(self.branch(kind)?);
            }
        }
        Some(nodes)
    }

    #[inline(always)]
    fn branch(&mut self, kind: u8) -> Option<Branch> {
        let rule = match kind & !FLAGS {
            FLOAT_SPLIT => {
                Rule::AtMost(Threshold::Float(f64::from_le_bytes(self.float_thresholds.one()?)))
            }
            INTEGER_SPLIT => Rule::AtMost(Threshold::Integer(self.integer_thresholds.one()?)),
            LEVELS_SPLIT => {
                Rule::Levels(self.levels.many(self.level_counts.one()? as usize)?.into())
            }
            _ => return None,
        };
        let split = Split {
            feature: self.features.varint()?,
            rule,
            missing: if kind & ZERO_IS_MISSING == 0 { Missing::Null } else { Missing::NullOrZero },
            missing_left: kind & MISSING_LEFT != 0,
        };
        Some(Branch { split, children: [self.children.varint()?, self.children.varint()?] })
    }
}
