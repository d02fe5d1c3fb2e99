//! The bytes of a file or a pipe, which any number of readers can go through at their own pace.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};
use sapwood_core::Cancel;

/// More of a pipe than this is kept in a file without a name, which ends with the process.
const SPOOL_MEMORY: usize = 32 << 20;

/// A pipe is passed on in parts of this size, so a shorter one is the last.
const PIPE_BYTES: usize = 1 << 16;

/// The kind of the error that ends a wait for a pipe on request.
pub(super) const CANCELLED: io::ErrorKind = io::ErrorKind::ConnectionAborted;

trait Backing: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> Backing for T {}

struct Shared {
    kept: Box<dyn Backing>,
    length: u64,
    /// What has yet to be copied to `kept`.
    pipe: Option<Receiver<io::Result<Vec<u8>>>>,
}

impl Shared {
    /// Copies from the pipe until the byte at `position` is kept, or the pipe ends.
    fn reach(&mut self, position: u64, cancel: &Cancel) -> io::Result<()> {
        while let Some(pipe) = self.pipe.as_ref().filter(|_| self.length <= position) {
            cancel.check().map_err(|error| io::Error::new(CANCELLED, error))?;
            let bytes = match pipe.recv_timeout(Duration::from_millis(50)) {
                Ok(bytes) => bytes?,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other("it broke off"));
                }
            };
            self.kept.seek(SeekFrom::End(0))?;
            self.kept.write_all(&bytes).map_err(|error| {
                let folder = std::env::temp_dir();
                let problem = format!("cannot keep a copy in {}: {error}", folder.display());
                io::Error::new(error.kind(), problem)
            })?;
            self.length += bytes.len() as u64;
            self.pipe.take_if(|_| bytes.len() < PIPE_BYTES);
        }
        Ok(())
    }
}

/// A position in shared bytes. A clone moves on its own.
#[derive(Clone)]
pub(super) struct Store {
    shared: Arc<Mutex<Shared>>,
    position: u64,
    cancel: Cancel,
}

impl Store {
    pub fn of_file(file: File, length: u64) -> Self {
        Self::new(Shared { kept: Box::new(file), length, pipe: None })
    }

    /// A thread of its own waits for the pipe, so that a silent one cannot hold up a cancellation.
    pub fn of_pipe(mut pipe: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(16);
        std::thread::Builder::new().spawn(move || {
            loop {
                let mut bytes = Vec::with_capacity(PIPE_BYTES);
                let read = (&mut pipe).take(PIPE_BYTES as u64).read_to_end(&mut bytes);
                let is_full = matches!(read, Ok(PIPE_BYTES));
                if sender.send(read.map(|_| bytes)).is_err() || !is_full {
                    return;
                }
            }
        })?;
        let kept = Box::new(tempfile::spooled_tempfile(SPOOL_MEMORY));
        Ok(Self::new(Shared { kept, length: 0, pipe: Some(receiver) }))
    }

    fn new(shared: Shared) -> Self {
        Self { shared: Arc::new(Mutex::new(shared)), position: 0, cancel: Cancel::default() }
    }

    pub fn with_cancel(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The number of bytes, for which a pipe is read to its end.
    pub fn length(&self) -> io::Result<u64> {
        let mut shared = self.shared();
        shared.reach(u64::MAX, &self.cancel).map(|()| shared.length)
    }

    fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }
}

impl Read for Store {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut shared = self.shared();
        shared.reach(self.position, &self.cancel)?;
        shared.kept.seek(SeekFrom::Start(self.position))?;
        // What is appended meanwhile, perhaps this very command's output, is not read.
        let left = shared.length.saturating_sub(self.position);
        let count = (&mut shared.kept).take(left).read(bytes)?;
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
