//! What the fuzz targets do with their input. The `sapwood` crate's tests run the same code on
//! seeded mutations.

pub mod targets;
