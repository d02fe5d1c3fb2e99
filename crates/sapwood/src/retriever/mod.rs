//! Each user's next items, from a log of (user, item, time) events.
//!
//! ```
//! use sapwood::retriever::{EventColumns, Events, RetrieverFit, Search};
//! use sapwood::{Level, RawColumn, Table, ndarray::Array1};
//!
//! // Each user takes five items in a row. Or `Table::read("events.csv", ..)`.
//! let column = |value: fn(i64) -> i64| RawColumn::I64(Array1::from_iter((0..1000).map(value)).into());
//! let table = Table::from_columns([
//!     ("user", column(|row| row / 5)),
//!     ("item", column(|row| (row / 5 + row % 5) % 40)),
//!     ("time", column(|row| row)),
//! ])?;
//! let events = Events::new(&table, &EventColumns::default())?;
//! let retriever = RetrieverFit::new(&events).run()?;
//! let found = retriever.recommend(&[Level::Integer(6), Level::Integer(7)], &Search::top(3))?;
//! assert_eq!(found[0].0, &Level::Integer(8));
//! # Ok::<(), sapwood::Error>(())
//! ```
//!
//! [`TreeIndex`] and [`LayerSampler`] also serve a scorer that is trained elsewhere.

mod evaluate;
mod events;
mod fit;
mod index;
mod model;
mod records;
mod sampler;
mod search;

pub use evaluate::{Evaluation, Quality};
pub use events::{EventColumns, Events, Split};
pub use fit::RetrieverFit;
pub use index::{NodeInfo, TreeIndex};
pub use model::{Retriever, Training};
pub use records::{RecordCounts, RecordSampler, Records, RowWriter, Slots};
pub use sampler::{LayerSampler, Samples, Sampling};
pub use sapwood_retrieval::{Settings, Stage};
pub use search::{Found, Search};

use sapwood_table::{Level, Levels};

use crate::{Error, Result};

/// An id as a message shows it.
fn shown(id: &Level) -> String {
    match id {
        Level::Text(text) => format!("{:?}", text.chars().take(60).collect::<String>()),
        other => other.to_string(),
    }
}

/// The position of an item that must be known.
fn known(items: &Levels, item: &Level) -> Result<u32> {
    let unknown = || Error::Data(format!("the item {} is not in the tree", shown(item)));
    items.position(item).map(|position| position as u32).ok_or_else(unknown)
}

fn all_known(items: &Levels, wanted: &[Level]) -> Result<Vec<u32>> {
    wanted.iter().map(|item| known(items, item)).collect()
}

/// The levels at some positions.
fn picked(levels: &[Level], positions: &[u32]) -> Result<Levels> {
    Ok(Levels::new(positions.iter().map(|&at| levels[at as usize].clone()).collect())?)
}

/// The present items and then the new ones, which must all differ.
fn joined<'a>(items: &Levels, new: impl Iterator<Item = &'a Level> + Clone) -> Result<Levels> {
    if let Some(item) = new.clone().find(|item| items.position(item).is_some()) {
        return Err(Error::Data(format!("the item {} is already in the tree", shown(item))));
    }
    Levels::new(items.iter().cloned().chain(new.cloned()).collect())
        .map_err(|_| Error::Data("a new item is missing or given twice".into()))
}

fn at_least_one(name: &str, value: usize) -> Result<()> {
    if value == 0 { Err(Error::parameter(name, "must be at least 1, not 0")) } else { Ok(()) }
}
