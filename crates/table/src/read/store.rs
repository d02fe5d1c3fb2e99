//! The bytes of a file or a pipe, which any number of readers can go through at their own pace.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

/// More of a pipe than this is kept in a file without a name, which ends with the process.
const SPOOL_MEMORY: usize = 32 << 20;

trait Backing: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> Backing for T {}

struct Shared {
    kept: Box<dyn Backing>,
    length: u64,
    /// What has yet to be copied to `kept`.
    pipe: Option<Box<dyn Read + Send>>,
}

impl Shared {
    /// Copies from the pipe until the byte at `position` is kept, or the pipe ends.
    fn reach(&mut self, position: u64) -> io::Result<()> {
        while let Some(pipe) = self.pipe.as_mut().filter(|_| self.length <= position) {
            let mut bytes = [0; 1 << 16];
            let count = pipe.read(&mut bytes)?;
            self.kept.seek(SeekFrom::End(0))?;
            self.kept.write_all(&bytes[..count]).map_err(|error| {
                let folder = std::env::temp_dir();
                let problem = format!("cannot keep a copy in {}: {error}", folder.display());
                io::Error::new(error.kind(), problem)
            })?;
            self.length += count as u64;
            self.pipe.take_if(|_| count == 0);
        }
        Ok(())
    }
}

/// A position in shared bytes. A clone moves on its own.
#[derive(Clone)]
pub(super) struct Store {
    shared: Arc<Mutex<Shared>>,
    position: u64,
}

impl Store {
    pub fn of_file(file: File, length: u64) -> Self {
        Self::new(Shared { kept: Box::new(file), length, pipe: None })
    }

    pub fn of_pipe(pipe: impl Read + Send + 'static) -> Self {
        let kept = Box::new(tempfile::spooled_tempfile(SPOOL_MEMORY));
        Self::new(Shared { kept, length: 0, pipe: Some(Box::new(pipe)) })
    }

    fn new(shared: Shared) -> Self {
        Self { shared: Arc::new(Mutex::new(shared)), position: 0 }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The number of bytes, for which a pipe is read to its end.
    pub fn length(&self) -> io::Result<u64> {
        let mut shared = self.shared();
        shared.reach(u64::MAX).map(|()| shared.length)
    }

    fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }
}

impl Read for Store {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut shared = self.shared();
        shared.reach(self.position)?;
        shared.kept.seek(SeekFrom::Start(self.position))?;
        let count = shared.kept.read(bytes)?;
        drop(shared);
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Store {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length()?.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Length for Store {
    fn len(&self) -> u64 {
        self.length().unwrap_or(0)
    }
}

impl ChunkReader for Store {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(1 << 10, self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        if start.saturating_add(length as u64) > self.length()? {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        self.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
