//! Files, arrays and Arrow data as Sapwood's features, and the schema that a model keeps.
//!
//! A [`Table`] holds columns as the caller has them. [`Schema::fit`] decides what each one is, and
//! [`Schema::encode`] reads any later table the same way. For tables larger than memory, a
//! [`Source`] gives blocks and a [`Survey`] fits the schema to them. Work is parallel inside
//! [`Threads::install`](sapwood_core::threads::Threads::install).
//!
//! ```
//! use sapwood_table::{Kind, RawColumn, Roles, Scalar, Schema, Table};
//!
//! let cities = ["Oslo", "Lima", "Oslo"].map(|city| Scalar::Text(city.into()));
//! let table = Table::from_columns([("city", RawColumn::Scalars(cities.into()))])?;
//! let (schema, features) = Schema::fit(&table, &Roles::default())?;
//! assert!(matches!(&schema.fields[0].kind, Kind::Category(levels) if levels.len() == 2));
//! assert_eq!(features.rows(), 3);
//! # Ok::<(), sapwood_table::Error>(())
//! ```

mod error;
mod fingerprint;
mod groups;
mod ids;
mod levels;
mod lookup;
mod origin;
mod portable;
mod raw;
mod read;
mod reshape;
mod schema;
mod slice;
mod small_classes;
mod sparse;
mod table;
mod target;
mod target_survey;
mod text;
mod write;

pub use arrow_array;
pub use arrow_schema;
pub use error::{Error, Result};
pub use groups::GroupSurvey;
pub use ids::{Clock, IdLists};
pub use levels::{Level, Levels};
pub use lookup::Lookup;
pub use portable::Portable;
pub use raw::{Cells, RawColumn, Scalar, TimeUnit};
pub use read::{Blocks, Format, ReadOptions, Source};
pub use reshape::{copy_rows, kept_rows};
pub use schema::{Field, Finished, Fitted, Kind, Roles, Schema, Survey, SurveyPlan};
pub use sparse::SparseIndex;
pub use table::{Table, TableColumn};
pub use target_survey::{TargetKind, TargetSurvey};
pub use text::{DateOrder, DecimalMark};
pub use write::{Draft, TableWriter, check_writable, write_atomically};
