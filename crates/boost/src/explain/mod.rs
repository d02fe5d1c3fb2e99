//! Why an ensemble predicts what it does.
