//! An item tree, its sampler, a learned scorer and beam search.
