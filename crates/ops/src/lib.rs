//! Keyed ops that run before and after a model.
