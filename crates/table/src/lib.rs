//! Files and Arrow data as Sapwood's columns, and the schema that a model keeps.
