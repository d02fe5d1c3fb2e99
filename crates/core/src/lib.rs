//! Column views, losses, metrics, threads and keyed randomness for Sapwood.
