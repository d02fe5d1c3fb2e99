//! Number features derived from a table's own: statistics of the target by category and by pair
//! of categories, and the calendar parts of dates. They follow the table's features, so a learner
//! needs to know nothing of them.

mod calendar;
mod choose;
mod copies;
mod derived;
mod giveaways;
mod identifiers;
mod pairs;
mod rows;
mod signals;
mod sketch;
mod statistics;
mod tally;
mod unseen;

pub use calendar::{Calendar, Part};
pub use choose::Allowed;
pub use copies::groups_of_copies;
pub use derived::{Derivation, Derived, Training};
pub use giveaways::giveaways;
pub use statistics::{Cells, Statistics};
