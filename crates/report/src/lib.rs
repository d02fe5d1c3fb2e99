//! Plots as SVG, and pages of them as HTML, from plain data. Nothing here knows of models.
//!
//! Every string that is handed in stays text, whatever it contains.
//!
//! ```
//! use sapwood_report::{Axis, Chart, Figure, Series};
//!
//! let squares = Series::line((0..9).map(|x| [f64::from(x), f64::from(x * x)]));
//! let chart = Chart::new(Axis::new("x"), Axis::new("x²")).with(squares);
//! assert!(Figure::new("squares", "1 < 2", chart).svg().contains("<title>1 &#60; 2</title>"));
//! ```

mod axis;
mod canvas;
mod chart;
mod colours;
mod figure;
mod matrix;
mod page;
mod rows;
pub mod text;
mod tree;

pub use axis::Axis;
pub use chart::{Chart, Mark, Series};
pub use colours::PALETTE_SIZE;
pub use figure::{Figure, Plot};
pub use matrix::Matrix;
pub use page::{Block, Cell, Headline, Page, Section, Table};
pub use rows::{Bar, Bars, Dot, Swarm};
pub use tree::TreeNode;
