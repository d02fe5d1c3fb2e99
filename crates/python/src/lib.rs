//! The extension module of the sapwood Python package.
