//! A limit on memory, and the scratch folder that takes what does not fit.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::MmapMut;

use crate::{Error, Result};

/// Left to the program itself, the readers' buffers, samples and the model.
const WORKING_BYTES: usize = 160 << 20;
/// Arrays as long as the table, which are read a few times, get this part of the limit. The rest
/// goes to blocks, which are read in every round.
const COLUMNS_PART: usize = 16;
/// A shorter array is not worth a file.
const LEAST_SPILLED_BYTES: usize = 16 << 10;

/// What a fit may hold in memory. Arrays beyond it live in unnamed files, which the system
/// removes however the process ends.
#[derive(Debug)]
pub struct Memory {
    limit: usize,
    folder: PathBuf,
    pub(super) columns: Arc<Budget>,
    pub(super) blocks: Arc<Budget>,
    reserved: AtomicUsize,
    spilled: AtomicUsize,
}

impl Memory {
    /// Checks that `folder` takes files.
    pub fn new(limit: usize, folder: PathBuf) -> Result<Self> {
        let budget = |bytes: usize| Arc::new(Budget(bytes.into()));
        let columns = limit / COLUMNS_PART;
        let blocks = (limit - columns).saturating_sub(WORKING_BYTES.min(limit / 2));
        let (columns, blocks) = (budget(columns), budget(blocks));
        let memory = Self { limit, folder, columns, blocks, reserved: 0.into(), spilled: 0.into() };
        tempfile::tempfile_in(&memory.folder).map_err(|error| memory.failure(&error))?;
        Ok(memory)
    }

    /// The limit in bytes.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes that have been written to the scratch folder.
    pub fn spilled_bytes(&self) -> usize {
        self.spilled.load(Ordering::Relaxed)
    }

    /// Sets `bytes` aside, for what cannot spill, for the rest of the fit.
    ///
    /// A limit that is too small even for the program's working memory is kept as nearly as may
    /// be; one that the rows alone overrun is refused.
    pub fn reserve(&self, bytes: usize) -> Result<Lease> {
        let reserved = self.reserved.fetch_add(bytes, Ordering::Relaxed) + bytes;
        let needed = reserved + WORKING_BYTES / 2;
        if reserved > WORKING_BYTES && needed > self.limit - self.limit / COLUMNS_PART {
            // The columns' part and the waiting histograms grow with the limit.
            let needed = (needed + needed / 6).div_ceil(1_000_000);
            let problem = format!("must be at least {needed}MB for this many rows and trees");
            return Err(Error::parameter("memory_limit", problem));
        }
        let left = self.blocks.0.load(Ordering::Relaxed);
        Ok(self.blocks.take(bytes.min(left)).unwrap_or_default())
    }

    /// A file's pages, which hold `start` and then zeros. Every page is written before it is
    /// mapped, so that a full disk is an error here and not a signal later.
    pub(super) fn spill(&self, start: &[u8], bytes: usize) -> Result<MmapMut> {
        static ZEROS: [u8; 1 << 20] = [0; 1 << 20];
        let write = || {
            let mut file = tempfile::tempfile_in(&self.folder)?;
            file.write_all(start)?;
            for written in (start.len()..bytes).step_by(ZEROS.len()) {
                file.write_all(&ZEROS[..ZEROS.len().min(bytes - written)])?;
            }
            // SAFETY: the file has no name and this is its only handle, so nothing else can
            // change or shorten it.
            unsafe { MmapMut::map_mut(&file) }
        };
        self.spilled.fetch_add(bytes, Ordering::Relaxed);
        write().map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> Error {
        let (folder, megabytes) = (self.folder.display(), self.spilled_bytes() / 1_000_000);
        let after = if megabytes > 0 { format!(" after {megabytes} MB") } else { String::new() };
        Error::Scratch(format!(
            "cannot write to the scratch folder {folder}{after}: {error}; free some space, set \
             `scratch` to another folder, or raise `memory_limit`"
        ))
    }
}

/// The bytes that are still free.
#[derive(Debug)]
pub(super) struct Budget(AtomicUsize);

impl Budget {
    /// Room for an array of `bytes`, if there is any or the array is short.
    pub fn admit(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        self.take(bytes).or((bytes < LEAST_SPILLED_BYTES).then(Lease::default))
    }

    fn take(self: &Arc<Self>, bytes: usize) -> Option<Lease> {
        let less = |free: usize| free.checked_sub(bytes);
        let taken = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less);
        taken.ok().map(|_| Lease(Some((Arc::clone(self), bytes))))
    }
}

/// Bytes of a [`Memory`] that are in use.
#[derive(Debug, Default)]
pub struct Lease(Option<(Arc<Budget>, usize)>);

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((budget, bytes)) = &self.0 {
            budget.0.fetch_add(*bytes, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_add_up_against_the_limit() {
        let memory = |limit| Memory::new(limit, std::env::temp_dir()).unwrap();
        let gigabyte = memory(1_000_000_000);
        assert!(gigabyte.reserve(600_000_000).is_ok());
        let refusal = gigabyte.reserve(300_000_000).unwrap_err().to_string();
        assert!(refusal.contains("at least 1148MB"), "{refusal}");
        assert!(memory(1_148_000_000).reserve(900_000_000).is_ok());
        assert!(memory(1_000_000).reserve(5_000_000).is_ok());
    }
}
