//! Histogram buffers, reused so that no node pays for fresh pages.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use sapwood_core::site::Site;
use sapwood_core::threads;

use super::Shape;
use super::kernel::SPARE_TALLIES;
use crate::aligned::{self, Line};
use crate::bins::Layout;

/// Histograms that wait for a later split are given up beyond this, and summed again if needed.
const WAITING_BYTES: usize = 256 << 20;

/// The same within a site's memory limit.
pub(crate) fn waiting_bytes(site: &Site) -> usize {
    site.memory().map_or(WAITING_BYTES, |memory| WAITING_BYTES.min(memory.limit() / 16))
}

/// The buffers of one shard.
#[derive(Debug)]
pub(crate) struct Pools {
    pub(super) histograms: Arc<Pool>,
    /// Room for one plane of any one group. They are zero when taken, and must be when dropped.
    pub(super) tallies: Arc<Pool>,
    /// The number of histograms that may wait.
    pub room: usize,
}

impl Pools {
    pub fn new(layout: &Layout, shape: Shape, site: &Site) -> Self {
        let tallies = layout.groups.iter().map(|group| group.tallies).max().unwrap_or(0);
        let histograms = Pool::new(layout.cells() * shape.lanes());
        Self {
            room: waiting_bytes(site) / histograms.bytes,
            histograms,
            tallies: Pool::new((tallies + SPARE_TALLIES) * shape.plane_lanes),
        }
    }

    /// Whether this many more histograms may wait.
    pub fn fits(&self, more: usize) -> bool {
        self.histograms.live.load(Ordering::Relaxed) + more <= self.room
    }
}

#[derive(Debug)]
pub(super) struct Pool {
    bytes: usize,
    /// One list a thread, so that a buffer tends to come back to the cache that holds it.
    free: Vec<Mutex<Vec<Vec<Line>>>>,
    live: AtomicUsize,
}

impl Pool {
    fn new(lanes: usize) -> Arc<Self> {
        let free = (0..threads::count()).map(|_| Mutex::default()).collect();
        Arc::new(Self { bytes: lanes * size_of::<i64>(), free, live: AtomicUsize::new(0) })
    }

    /// A buffer as it was dropped, or a new one of zeros.
    pub fn take(self: &Arc<Self>) -> Histogram {
        self.live.fetch_add(1, Ordering::Relaxed);
        let lists = self.free.iter().cycle().skip(threads::index()).take(self.free.len());
        let mut found =
            lists.filter_map(|list| list.lock().unwrap_or_else(PoisonError::into_inner).pop());
        let lines = found.next().unwrap_or_else(|| aligned::zeroed(self.bytes));
        Histogram { lines, pool: Arc::clone(self) }
    }
}

/// The summed lanes of one node's rows, by plane, then cell.
///
/// A number feature's cells are running sums over its bins, which is what the search for a split
/// reads, and which subtract just as plain sums do. A category's cells are plain sums.
#[derive(Debug)]
pub(crate) struct Histogram {
    lines: Vec<Line>,
    pool: Arc<Pool>,
}

impl Histogram {
    pub fn lanes(&self) -> &[i64] {
        &bytemuck::cast_slice(&self.lines)[..self.pool.bytes / size_of::<i64>()]
    }

    pub fn lanes_mut(&mut self) -> &mut [i64] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.pool.bytes / size_of::<i64>()]
    }
}

impl Drop for Histogram {
    fn drop(&mut self) {
        self.pool.live.fetch_sub(1, Ordering::Relaxed);
        let list = &self.pool.free[threads::index() % self.pool.free.len()];
        list.lock().unwrap_or_else(PoisonError::into_inner).push(std::mem::take(&mut self.lines));
    }
}
