//! Files as a sequence of tables of bounded size.

use std::path::Path;
use std::sync::Arc;

use sapwood_core::Cancel;

use super::chunk::{Chunk, FileReader};
use super::files::{self, Content, Input};
use super::partitions::Partitions;
use super::pieces::Text;
use super::queries::{self, Queries};
use super::totals::Totals;
use super::{delimited, libsvm, parquet, workbook};
use crate::text::Conventions;
use crate::{Error, Format, ReadOptions, Result, Table};

const BLOCK_BYTES: usize = 16 << 20;

/// A file, a folder, a glob or standard input, which can be gone through any number of times.
///
/// A block's cells mean just what they do in the whole table: where one is ambiguous, such as
/// `03/04/2026`, the files are searched for what settles it.
///
/// ```no_run
/// use sapwood_table::{ReadOptions, Source};
///
/// let source = Source::open("data/*.parquet", &ReadOptions::default())?;
/// for block in source.blocks() {
///     println!("{} rows", block?.rows());
/// }
/// # Ok::<(), sapwood_table::Error>(())
/// ```
#[derive(Clone)]
pub struct Source {
    inputs: Arc<[(Input, Partitions)]>,
    options: ReadOptions,
    queries: Option<Queries>,
    block_bytes: usize,
    cancel: Cancel,
}

impl Source {
    /// Finds the files. What comes through a pipe is kept as it is read: past 32 MB, in a file of
    /// the temporary folder that has no name.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let inputs = files::expand(path)?.into_iter().map(|file| {
            let partitions = Partitions::of(&file, path);
            Ok((Input::new(file)?, partitions))
        });
        Ok(Self {
            inputs: inputs.collect::<Result<_>>()?,
            options: options.clone(),
            queries: None,
            block_bytes: BLOCK_BYTES,
            cancel: Cancel::default(),
        })
    }

    /// About how much text, or decoded Parquet, a block holds: 16 MB unless this is called.
    #[must_use]
    pub fn with_block_bytes(self, bytes: usize) -> Self {
        Self { block_bytes: bytes.max(1), ..self }
    }

    /// Makes reading fail with [`Error::Cancelled`] soon after a request.
    #[must_use]
    pub fn with_cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Adds the column `qid` from a file that gives the size of each group in turn.
    pub fn with_query_file(self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { queries: Some(Queries::read(path.as_ref(), 0)?), ..self })
    }

    /// The files, in the order of their rows.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().map(|(input, _)| input.path.as_path())
    }

    /// The rows in order, as at least one block. All blocks have the same columns, and any may be
    /// empty. Nothing follows an error.
    pub fn blocks(&self) -> Blocks {
        Blocks { chunks: Chunks::new(self.clone()), conventions: None }
    }

    /// All the rows as one table.
    pub fn read(&self) -> Result<Table<'static>> {
        let mut chunks = Chunks::new(self.clone().with_block_bytes(usize::MAX));
        let mut whole = chunks.next().expect("a source has a chunk")?;
        chunks.try_for_each(|chunk| chunk.map(|chunk| whole.append(chunk)))?;
        whole.join_numbers();
        let conventions = self.conventions(&whole, std::iter::empty());
        whole.into_table(&conventions)
    }

    fn conventions(
        &self,
        first: &Chunk,
        later: impl Iterator<Item = Chunk> + Send + 'static,
    ) -> Arc<Conventions> {
        let columns = std::iter::once(first.columns.clone()).chain(later.map(|it| it.columns));
        Arc::new(Conventions::new(&self.options, first.origin.has_semicolons, columns))
    }

    fn reader(&self, input: &Input, first_query: i64) -> Result<Box<dyn FileReader>> {
        let (path, options, bytes) = (&input.path, &self.options, self.block_bytes);
        Ok(match input.open(options.format, &self.cancel)? {
            Content::Parquet(store) => Box::new(parquet::File::open(store, path, bytes)?),
            Content::Workbook(store) => {
                Box::new(workbook::File::open(store, path, options, (bytes, &self.cancel))?)
            }
            Content::Text(reader) => {
                let text = Text::open(reader, path, options.encoding.as_deref(), &self.cancel)?;
                let resembles = || libsvm::resembles(text.head());
                if options.format.map_or_else(resembles, |format| format == Format::LibSvm) {
                    Box::new(libsvm::File::open(text, first_query, bytes)?)
                } else {
                    Box::new(delimited::File::open(text, options.delimiter, bytes)?)
                }
            }
        })
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.files()).finish()
    }
}

/// One pass over a [`Source`]. Reading is parallel inside
/// [`Threads::install`](sapwood_core::threads::Threads::install).
pub struct Blocks {
    chunks: Chunks,
    conventions: Option<Arc<Conventions>>,
}

impl Iterator for Blocks {
    type Item = Result<Table<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.chunks.next()?.and_then(|chunk| {
            let source = &self.chunks.source;
            let conventions = self.conventions.get_or_insert_with(|| {
                // This pass reports whatever ends the one that looks ahead.
                source
                    .conventions(&chunk, Chunks::new(source.clone()).skip(1).map_while(Result::ok))
            });
            chunk.into_table(conventions)
        }))
    }
}

/// The chunks of each file in turn, with their columns in one order.
struct Chunks {
    source: Source,
    /// The position of the file that is being read or is next.
    file: usize,
    reader: Option<Box<dyn FileReader>>,
    /// The format and the names of the first file.
    first: Option<(Option<Format>, Vec<String>)>,
    /// How many rows have been read, in all and of this file.
    rows: (usize, usize),
    next_query: i64,
    totals: Totals,
}

impl Chunks {
    fn new(source: Source) -> Self {
        Self {
            source,
            file: 0,
            reader: None,
            first: None,
            rows: (0, 0),
            next_query: 0,
            totals: Totals::default(),
        }
    }

    fn read(&mut self) -> Result<Chunk> {
        self.source.cancel.check()?;
        let (input, partitions) = &self.source.inputs[self.file];
        let mut reader = match self.reader.take() {
            Some(reader) => reader,
            None => self.source.reader(input, self.next_query)?,
        };
        let mut chunk = reader.read()?;
        self.totals.note(&chunk);
        if reader.is_finished() {
            std::mem::take(&mut self.totals).check()?;
        }
        partitions.add_to(&mut chunk);
        let (format, names) =
            self.first.get_or_insert_with(|| (chunk.origin.format, chunk.names.clone()));
        if *format != chunk.origin.format {
            return Err(Error::in_file(&input.path, "its format differs from the first file's"));
        }
        chunk.arrange(names)?;
        self.next_query = chunk.entries.as_ref().map_or(0, |it| it.next_query).max(self.next_query);
        (chunk.origin.first_row, chunk.origin.files[0].first_row) = self.rows;
        self.rows = (self.rows.0 + chunk.rows(), self.rows.1 + chunk.rows());
        if reader.is_finished() {
            (self.file, self.rows.1) = (self.file + 1, 0);
        } else {
            self.reader = Some(reader);
        }
        if let Some(queries) = &self.source.queries {
            queries::add_to(&mut chunk, queries, self.file == self.source.inputs.len())?;
        }
        Ok(chunk)
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        let files = self.source.inputs.len();
        (self.file < files).then(|| self.read().inspect_err(|_| self.file = files))
    }
}
