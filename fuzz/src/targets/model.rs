use sapwood::retriever::{Retriever, Search};
use sapwood::{Model, Threads};

use super::exercise::exercise;
use super::{Target, files, paddle, resealed};

/// The model file of any kind, past its checksum.
pub const MODEL: Target = Target { name: "model", seeds, check };

fn seeds() -> Vec<Vec<u8>> {
    let folders = ["tests/fixtures/models", "crates/sapwood/tests/fixtures"];
    folders.iter().flat_map(|folder| files(folder, ".sapwood")).collect()
}

fn check(bytes: &[u8]) -> bool {
    let bytes = resealed(bytes);
    Model::from_bytes(&bytes).map(exercise).is_ok()
        || Retriever::from_bytes(&bytes).map(retrieve).is_ok()
}

fn retrieve(retriever: Retriever) {
    let mut retriever = retriever.with_threads(Threads::Exactly(1));
    let items: Vec<_> = retriever.items().iter().take(3).cloned().collect();
    let _ = retriever.withdraw(&items[..items.len().min(1)]);
    for history in [&items[..], &[]] {
        let _ = retriever.recommend(history, &Search::top(4));
        let _ = retriever.similar(history, &Search::top(4));
    }
    let _ = retriever.tree().map(paddle::exercise);
    Retriever::from_bytes(&retriever.to_bytes()).expect("a saved retriever loads");
}
