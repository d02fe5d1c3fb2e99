//! Sapwood's boosting engine: bins, histograms, splits, growth and prediction.
