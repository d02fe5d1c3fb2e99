//! Adaptive ensembles: candidates, mixture weights and selection.
