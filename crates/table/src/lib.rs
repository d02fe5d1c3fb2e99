//! Files, arrays and Arrow data as Sapwood's features, and the schema that a model keeps.
//!
//! A [`Table`] holds columns as the caller has them. [`Schema::fit`] decides what each one is, and
//! [`Schema::encode`] reads any later table the same way. Work is parallel inside
//! [`Threads::install`](sapwood_core::threads::Threads::install).

mod error;
mod levels;
mod pending;
mod raw;
mod table;

pub use arrow_array;
pub use arrow_schema;
pub use error::{Error, Result};
pub use levels::{Level, Levels};
pub use pending::*;
pub use raw::{RawColumn, Scalar, TimeUnit};
pub use table::{Table, TableColumn};
