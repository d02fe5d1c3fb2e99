//! One process's part in a fit whose rows are spread over several.

pub use sapwood_core::site::Peers;

/// What a fit needs of the cluster that it runs on. Sapwood opens no connection of its own.
///
/// Every worker runs the same [`Fit`](crate::Fit) on its own [`Blocks`](crate::Blocks), and each
/// ends with the model that one process would get from all the rows. If one is lost, the others
/// fail with [`Error::Peer`](crate::Error::Peer), and a new set of workers can go on from what any
/// of them saved.
pub trait Worker: Peers {
    /// What an earlier attempt at this fit saved. It must be the same for every worker.
    fn saved(&self) -> Option<Vec<u8>>;

    /// Keeps the state at the end of a round. An error ends the fit.
    fn save(&self, state: &[u8]) -> sapwood_core::Result<()>;
}
