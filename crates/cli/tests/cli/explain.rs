//! `sapwood explain` and `sapwood tree`.
