//! The engine through its public interface.

use sapwood_boost as engine;

mod accuracy;
mod constraints;
mod control;
mod features;
mod growing;
mod held_out;
mod invariance;
mod losses;
mod plain;
mod repeatable;
mod sites;
mod stepwise;
mod support;
