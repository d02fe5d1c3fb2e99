//! A model as a protobuf message. Tags are permanent, and so is what the scorer makes of these
//! numbers: another scorer must take another tag in the model file.

use bytemuck::Pod;
use prost::Message;
use sapwood_core::{Error, Result};

use crate::scorer::Scorer;
use crate::scorer::mixer::Mixer;
use crate::scorer::neighbours::{Neighbour, Neighbours};
use crate::scorer::popularity::Popularity;
use crate::scorer::tower::{ENCODER_ROWS, Tower};
use crate::{Model, Shape};

/// No trained weight comes near this, and no score made of smaller ones overflows.
const LARGEST_WEIGHT: f32 = 1e4;

/// Each field of bytes is an array of little-endian 32-bit values.
#[derive(Clone, PartialEq, Message)]
pub struct ModelMessage {
    #[prost(uint32, tag = "1")]
    branch: u32,
    #[prost(uint32, tag = "2")]
    height: u32,
    #[prost(uint64, repeated, tag = "3")]
    leaf_codes: Vec<u64>,
    #[prost(bytes = "vec", tag = "4")]
    nodes: Vec<u8>,
    #[prost(bytes = "vec", tag = "5")]
    encoder: Vec<u8>,
    #[prost(bytes = "vec", tag = "6")]
    neighbour_starts: Vec<u8>,
    #[prost(bytes = "vec", tag = "7")]
    neighbours: Vec<u8>,
    #[prost(bytes = "vec", tag = "8")]
    users: Vec<u8>,
    #[prost(bytes = "vec", tag = "9")]
    late_users: Vec<u8>,
    #[prost(bytes = "vec", tag = "10")]
    recent_users: Vec<u8>,
    #[prost(bytes = "vec", tag = "11")]
    mixers: Vec<u8>,
    #[prost(uint32, repeated, tag = "12")]
    withdrawn: Vec<u32>,
    #[prost(bool, tag = "13")]
    repeats: bool,
    #[prost(uint32, tag = "14")]
    beam: u32,
}

fn pack<T: Pod>(values: &[T]) -> Vec<u8> {
    let words = bytemuck::cast_slice::<T, u32>(values).iter().map(|word| word.to_le_bytes());
    words.collect::<Vec<_>>().into_flattened()
}

fn damaged(what: &str) -> Error {
    Error::Data(format!("its {what} are not valid"))
}

fn unpack<T: Pod>(bytes: Vec<u8>, count: usize, what: &str) -> Result<Vec<T>> {
    if Some(bytes.len()) != count.checked_mul(size_of::<T>()) {
        return Err(damaged(what));
    }
    let mut values = bytemuck::zeroed_vec(count);
    for (word, bytes) in
        bytemuck::cast_slice_mut::<T, u32>(&mut values).iter_mut().zip(bytes.as_chunks().0)
    {
        *word = u32::from_le_bytes(*bytes);
    }
    Ok(values)
}

fn floats<T: Pod>(
    bytes: Vec<u8>,
    count: usize,
    what: &str,
    fits: impl Fn(f32) -> bool,
) -> Result<Vec<T>> {
    let values = unpack(bytes, count, what)?;
    let is_valid = bytemuck::cast_slice(&values).iter().fold(true, |all, &value| all & fits(value));
    if is_valid { Ok(values) } else { Err(damaged(what)) }
}

impl ModelMessage {
    /// The message of a model.
    pub fn new(model: &Model) -> Self {
        let Scorer { shape, tower, neighbours, popularity, mixers, repeats, .. } = &*model.scorer;
        Self {
            branch: shape.branch() as u32,
            height: shape.height() as u32,
            leaf_codes: shape.leaf_codes().to_vec(),
            nodes: pack(&tower.nodes),
            encoder: pack(&tower.encoder),
            neighbour_starts: pack(&neighbours.starts),
            neighbours: pack(&neighbours.entries),
            users: pack(&popularity.users),
            late_users: pack(&popularity.late),
            recent_users: pack(&popularity.recent),
            mixers: pack(mixers),
            withdrawn: model.withdrawn(),
            repeats: *repeats,
            beam: model.beam() as u32,
        }
    }

    /// Validates the message.
    pub fn decode(self) -> Result<Model> {
        let shape = Shape::new(self.branch as usize, self.height as usize, self.leaf_codes)?;
        let items = shape.leaves().len();
        let (is_weight, is_count) =
            (|it: f32| it.abs() < LARGEST_WEIGHT, |it| (0.0..1e10).contains(&it));
        let tower = Tower {
            nodes: floats(self.nodes, shape.codes().len(), "vectors", is_weight)?,
            encoder: floats(self.encoder, ENCODER_ROWS, "weights", is_weight)?,
        };
        let mixers: Vec<Mixer> = floats(self.mixers, 2, "weights", is_weight)?;
        let popularity = Popularity {
            users: floats(self.users, items, "counts", is_count)?,
            late: floats(self.late_users, items, "counts", is_count)?,
            recent: floats(self.recent_users, items, "counts", is_count)?,
        };
        let starts: Vec<u32> = unpack(self.neighbour_starts, items + 1, "neighbours")?;
        let entries: Vec<Neighbour> =
            unpack(self.neighbours, starts[items] as usize, "neighbours")?;
        let named = entries.iter().map(|entry| entry.item).chain(self.withdrawn.iter().copied());
        if !starts.is_sorted() || named.max().is_some_and(|item| item as usize >= items) {
            return Err(damaged("lists of items"));
        }
        let (neighbours, facts) = (Neighbours { starts, entries }, popularity.facts(&shape));
        let (mixers, repeats) = ([mixers[0], mixers[1]], self.repeats);
        let scorer = Scorer { shape, tower, neighbours, popularity, facts, mixers, repeats };
        Ok(Model::new(scorer, self.beam.max(1) as usize, &self.withdrawn))
    }
}
