//! Training data that is never one table: files that are read a block at a time, or the parts of
//! a table that one worker holds.
//!
//! The blocks are gone through twice: to survey them for the schema and the classes, and to encode
//! them into columns that a memory limit may keep in the scratch folder. The fit that follows is
//! that of a table in memory.

mod columns;
mod load;
mod survey;

pub(crate) use load::{Loader, locate};
