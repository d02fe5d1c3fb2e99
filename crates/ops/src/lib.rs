//! Keyed ops that run before and after a model.
//!
//! A [`Batch`] maps keys to columns. An [`Op`] reads some keys and writes others, in the modes and
//! data sets that it names, and a [`Pipeline`] runs ops in order. Each row's result depends on
//! that row alone, so a table gives the same values whole or block by block.
//!
//! ```
//! use sapwood_ops::{Action, Batch, Mode, Op, Pipeline, State, ndarray::array};
//!
//! let gather = Op::gather(["i"]).inputs(["x"]).outputs(["picked"]).mode(["!infer"]);
//! let pipeline = Pipeline::new([gather])?;
//! let mut batch = Batch::default()
//!     .with_numbers("x", array![[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]].view())
//!     .with_numbers("i", array![1.0, 0.0, 1.0].view());
//! pipeline.run(&mut batch, &State::new(Mode::Eval))?;
//! assert_eq!(batch.numbers("picked")?, array![1.0, 2.0, 5.0].into_dyn());
//! # Ok::<(), sapwood_ops::Error>(())
//! ```

mod action;
mod batch;
mod error;
mod flow;
mod input;
mod kernels;
mod op;
mod pipeline;
mod scope;
mod spec;
mod tensor;

pub use action::{Action, Calibration, CastType, CustomOp, DatePart, Literal, Statistic};
pub use batch::Batch;
pub use error::{BoxedError, Error, Result};
pub use flow::{Flow, Traced};
pub use op::Op;
pub use pipeline::Pipeline;
pub use scope::{Mode, State, check_ds_id};
pub use tensor::{nested, unnested};
pub use {arrow_array, arrow_buffer, arrow_cast, arrow_schema, arrow_select, ndarray, toml};
