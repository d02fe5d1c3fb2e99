//! Merging the peers' parts of a pass over rows.

use std::fmt::Debug;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};

use super::{Site, abandon};
use crate::{Error, ExactSum, Result};

/// Below this many bytes to all peers together, one hop with everything beats two with shares.
const DIRECT_BYTES: usize = 256 << 10;

/// The channel between the processes that hold the parts of a table.
pub trait Peers: Send + Sync + Debug {
    /// The number of processes, this one included.
    fn count(&self) -> usize;

    /// This process's position among them.
    fn position(&self) -> usize;

    /// Sends each peer its message, and waits for the one that each sends here in its own call of
    /// the same turn. Both lists are by position, and this process's own entry is empty.
    fn exchange(&self, outgoing: &[&[u8]]) -> Result<Vec<Vec<u8>>>;
}

impl Site {
    fn others(&self) -> Option<&dyn Peers> {
        self.peers.as_deref().filter(|peers| peers.count() > 1)
    }

    /// Every peer's `own`, by position.
    pub fn parts<T: Pod>(&self, own: Vec<T>) -> Vec<Vec<T>> {
        let Some(peers) = self.others() else { return vec![own] };
        let mut parts = exchange(peers, |_| &own[..]);
        parts[peers.position()] = own;
        parts
    }

    /// The items of all peers, one peer after another.
    pub fn gather<T: Pod>(&self, own: Vec<T>) -> Vec<T> {
        if self.others().is_some() { self.parts(own).concat() } else { own }
    }

    /// [`Self::gather`] for each of several lists, of which every peer has as many.
    pub fn gather_each<T: Pod>(&self, lists: Vec<Vec<T>>) -> Vec<Vec<T>> {
        if self.others().is_none() {
            return lists;
        }
        let lengths = self.parts(lists.iter().map(|list| list.len() as u64).collect());
        let mut gathered = vec![Vec::new(); lists.len()];
        for (lengths, items) in lengths.into_iter().zip(self.parts(lists.concat())) {
            let mut items = items.into_iter();
            for (list, length) in gathered.iter_mut().zip(lengths) {
                list.extend(items.by_ref().take(length as usize));
            }
        }
        gathered
    }

    /// Merges each of `values` with those in its place at the other peers. `merge` must give the
    /// same in any order.
    ///
    /// Each peer merges one share of a long list and hands it round, so none sends or receives
    /// more than twice the list, however many there are.
    pub fn combine<T: Pod>(&self, values: &mut [T], merge: impl Fn(&mut T, T)) {
        let Some(peers) = self.others() else { return };
        let (count, own, length) = (peers.count(), peers.position(), values.len());
        let is_direct = count == 2 || size_of_val(values) * count <= DIRECT_BYTES;
        let share = |peer: usize| match is_direct {
            true => 0..length,
            false => peer * length / count..(peer + 1) * length / count,
        };
        let others = |parts: Vec<Vec<T>>| {
            parts.into_iter().enumerate().filter(move |&(peer, _)| peer != own)
        };
        for (_, part) in others(exchange(peers, |peer| &values[share(peer)])) {
            expect_length(&part, share(own).len());
            values[share(own)].iter_mut().zip(part).for_each(|(value, it)| merge(value, it));
        }
        if !is_direct {
            for (peer, part) in others(exchange(peers, |_| &values[share(own)])) {
                expect_length(&part, share(peer).len());
                values[share(peer)].copy_from_slice(&part);
            }
        }
    }

    /// Adds the other peers' `counts` to these.
    pub fn add<T: Pod + std::ops::AddAssign>(&self, counts: &mut [T]) {
        self.combine(counts, |count, other| *count += other);
    }

    /// The sum of the peers' counts.
    pub fn total(&self, count: usize) -> usize {
        let mut total = [count as u64];
        self.add(&mut total);
        total[0] as usize
    }

    /// Whether `holds` at any peer.
    pub fn any(&self, holds: bool) -> bool {
        self.total(holds.into()) > 0
    }

    /// The largest of all peers' `values` and `floor`.
    pub fn largest(&self, values: impl Iterator<Item = f64>, floor: f64) -> f64 {
        let larger = |largest: f64, value: f64| if value > largest { value } else { largest };
        self.gather(vec![values.fold(floor, larger)]).into_iter().fold(floor, larger)
    }

    /// The exact sum of all peers' `terms`, rounded once.
    pub fn sum(&self, terms: impl Iterator<Item = f64>) -> f64 {
        let mut sum = [terms.sum::<ExactSum>()];
        self.combine(&mut sum, |sum, part| *sum += &part);
        sum[0].value()
    }
}

/// Brings values of some rows of every peer together, in the whole table's order.
#[derive(Debug)]
pub struct Gathering {
    site: Site,
    /// The gathered rows by ascending number, unless they come that way.
    order: Option<Vec<u32>>,
}

impl Gathering {
    /// For these ascending `rows` of this site.
    pub fn new(site: &Site, rows: &[usize]) -> Self {
        let order = site.numbers().map(|numbers| {
            let numbers = site.gather(rows.iter().map(|&row| numbers[row]).collect());
            let mut order: Vec<u32> = (0..numbers.len() as u32).collect();
            order.sort_by_key(|&at| numbers[at as usize]);
            order
        });
        Self { site: site.clone(), order }
    }

    /// From `width` values for each of this site's rows to as many for each of all.
    pub fn of<T: Pod>(&self, own: Vec<T>, width: usize) -> Vec<T> {
        let gathered = self.site.gather(own);
        let Some(order) = &self.order else { return gathered };
        expect_length(&gathered, order.len() * width);
        order.iter().flat_map(|&at| &gathered[at as usize * width..][..width]).copied().collect()
    }
}

fn exchange<'v, T: Pod>(peers: &dyn Peers, to: impl Fn(usize) -> &'v [T]) -> Vec<Vec<T>> {
    let message = |peer| if peer == peers.position() { &[] } else { cast_slice(to(peer)) };
    let outgoing: Vec<&[u8]> = (0..peers.count()).map(message).collect();
    let incoming = peers.exchange(&outgoing).unwrap_or_else(|error| abandon(error));
    expect_length(&incoming, peers.count());
    incoming.iter().map(|bytes| pod_collect_to_vec(bytes)).collect()
}

fn expect_length<T>(part: &[T], length: usize) {
    if part.len() != length {
        abandon(Error::Peer("the workers are out of step; do all run the same release?".into()));
    }
}
