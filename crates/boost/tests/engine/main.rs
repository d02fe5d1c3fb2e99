//! The engine through its public interface.

use sapwood_boost as engine;

mod accuracy;
mod control;
mod features;
mod growing;
mod invariance;
mod plain;
mod repeatable;
mod stepwise;
mod support;
