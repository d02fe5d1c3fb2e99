//! Linear models and small neural networks.
