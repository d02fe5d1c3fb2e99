//! Tests of the search, mostly on candidates whose scores are given.

mod candidates;
mod iterations;
mod selection;
mod support;
mod weights;
