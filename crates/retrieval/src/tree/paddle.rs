//! PaddlePaddle's tree file: records of a length and a protobuf pair of key and value.

use foldhash::HashMap;
use prost::Message;
use sapwood_core::{Error, Result};

use super::{Shape, Tree};

const META_KEY: &[u8] = b".tree_meta";

// Paddle's fields are required. As options they are written even when zero, and their absence shows.
#[derive(Message)]
struct Record {
    #[prost(bytes = "vec", optional, tag = "1")]
    key: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "2")]
    value: Option<Vec<u8>>,
}

#[derive(Message)]
struct Node {
    #[prost(uint64, optional, tag = "1")]
    id: Option<u64>,
    #[prost(bool, optional, tag = "2")]
    is_leaf: Option<bool>,
    #[prost(float, optional, tag = "3")]
    probability: Option<f32>,
    #[prost(string, optional, tag = "4")]
    item_name: Option<String>,
}

#[derive(Message)]
struct Meta {
    #[prost(int32, optional, tag = "1")]
    height: Option<i32>,
    #[prost(int32, optional, tag = "2")]
    branch: Option<i32>,
}

/// What a tree file holds.
#[derive(Clone, Debug, PartialEq)]
pub struct PaddleFile {
    /// The nodes.
    pub tree: Tree,
    /// For each leaf by rank, the name of its item if that is not simply its id.
    pub names: Vec<Option<String>>,
}

/// A node with the number of its record, counted from 1.
struct Found {
    record: usize,
    code: u64,
    id: u64,
    is_leaf: bool,
    probability: f32,
    name: Option<String>,
}

fn fault(record: usize, problem: impl std::fmt::Display) -> Error {
    Error::Data(format!("record {record} {problem}"))
}

impl PaddleFile {
    /// The bytes, in PaddleRec's order: each leaf, then its unwritten ancestors, and last the meta.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (Tree { shape, ids, probabilities, .. }, mut bytes) = (&self.tree, Vec::new());
        let mut write = |key: Vec<u8>, value: Vec<u8>| {
            let record = Record { key: Some(key), value: Some(value) }.encode_to_vec();
            bytes.extend((record.len() as i32).to_le_bytes());
            bytes.extend(record);
        };
        let mut is_written = vec![false; ids.len()];
        for (leaf, name) in shape.leaves().zip(&self.names) {
            for node in shape.path(leaf).map(|node| node as usize) {
                if std::mem::replace(&mut is_written[node], true) {
                    break;
                }
                let is_leaf = node == leaf as usize;
                let value = Node {
                    id: Some(ids[node]),
                    is_leaf: Some(is_leaf),
                    probability: Some(probabilities[node]),
                    item_name: name.clone().filter(|_| is_leaf),
                };
                write(shape.codes()[node].to_string().into(), value.encode_to_vec());
            }
        }
        let (height, branch) = (Some(shape.height() as i32), Some(shape.branch() as i32));
        write(META_KEY.into(), Meta { height, branch }.encode_to_vec());
        bytes
    }

    /// Reads and validates a file. An error names the record at fault.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (mut nodes, (meta_record, height, branch)) = records(bytes)?;
        let room = Shape::leaf_room(branch, height).map_err(|_| {
            fault(meta_record, format!("gives an impossible height {height} or branch {branch}"))
        })?;
        // Of two records with one key, the later counts.
        nodes.sort_unstable_by_key(|node| (node.code, usize::MAX - node.record));
        nodes.dedup_by_key(|node| node.code);
        let misfit = |node: &Found, problem: &str| {
            fault(node.record, format!("holds node {}, which {problem}", node.code))
        };
        let mut leaf_records = HashMap::default();
        for node in &nodes {
            let has = |code| nodes.binary_search_by_key(&code, |node| node.code).is_ok();
            if node.code >= room.end {
                return Err(misfit(node, &format!("is beyond a tree of height {height}")));
            } else if node.is_leaf != room.contains(&node.code) {
                let problem =
                    ["is on the last level but no leaf", "is a leaf above the last level"];
                return Err(misfit(node, problem[usize::from(node.is_leaf)]));
            } else if node.code > 0 && !has((node.code - 1) / branch as u64) {
                return Err(misfit(node, "has no parent"));
            } else if node.id == u64::MAX {
                return Err(misfit(node, "has an id that is too large"));
            } else if node.is_leaf
                && let Some(other) = leaf_records.insert(node.id, node.record)
            {
                return Err(misfit(node, &format!("has the id {} of record {other}", node.id)));
            }
        }
        let leaves = nodes.iter().filter(|node| node.is_leaf).map(|node| node.code).collect();
        let shape = Shape::new(branch, height, leaves)
            .map_err(|_| Error::Data("the tree has no leaves".into()))?;
        if let Some(barren) = nodes.iter().find(|node| shape.node(node.code).is_none()) {
            return Err(misfit(barren, "has no leaf below it"));
        }
        let ids: Vec<_> = nodes.iter().map(|node| node.id).collect();
        let id_limit = ids.iter().max().map_or(0, |largest| largest + 1);
        let probabilities = nodes.iter().map(|node| node.probability).collect();
        let names = nodes.into_iter().filter(|node| node.is_leaf).map(|node| node.name).collect();
        Ok(Self { tree: Tree { shape, ids, probabilities, id_limit }, names })
    }
}

/// The nodes, and the meta's record, height and branch factor.
fn records(mut bytes: &[u8]) -> Result<(Vec<Found>, (usize, usize, usize))> {
    let (mut nodes, mut meta) = (Vec::new(), None);
    for record in 1.. {
        let cut_off = || match record {
            1 => fault(1, "is cut off, or this is not a Paddle tree file"),
            _ => fault(record, "is cut off"),
        };
        let length = match bytes.split_off(..4).and_then(|length| length.try_into().ok()) {
            Some(length) => i32::from_le_bytes(length),
            None if bytes.is_empty() => break,
            None => return Err(cut_off()),
        };
        if length <= 0 {
            break;
        }
        let body = bytes.split_off(..length as usize).ok_or_else(cut_off)?;
        let Ok(Record { key: Some(key), value: Some(value) }) = Record::decode(body) else {
            return Err(fault(record, "is not a pair of key and value"));
        };
        if key == META_KEY {
            let Ok(Meta { height: Some(height @ 0..), branch: Some(branch @ 0..) }) =
                Meta::decode(&*value)
            else {
                return Err(fault(record, "does not hold a height and a branch factor"));
            };
            meta = Some((record, height as usize, branch as usize));
            continue;
        }
        let Some(code) = str::from_utf8(&key).ok().and_then(|key| key.parse().ok()) else {
            let is_xdl = key.starts_with(b"Part_") || (key.len() == 8 && key[0] == 0);
            let hint = if is_xdl { "; this is XDL's tree format, not Paddle's" } else { "" };
            return Err(fault(record, format!("has a key that is not a node's code{hint}")));
        };
        let Ok(Node {
            id: Some(id),
            is_leaf: Some(is_leaf),
            probability: Some(probability),
            item_name,
        }) = Node::decode(&*value)
        else {
            return Err(fault(record, format!("does not hold a whole node for code {code}")));
        };
        let name = item_name.filter(|name| !name.is_empty());
        nodes.push(Found { record, code, id, is_leaf, probability, name });
    }
    let count = nodes.len();
    let no_meta = || Error::Data(format!("there is no `.tree_meta` record after {count} nodes"));
    Ok((nodes, meta.ok_or_else(no_meta)?))
}
