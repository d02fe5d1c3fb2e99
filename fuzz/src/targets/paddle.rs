use sapwood::ndarray::Array1;
use sapwood::retriever::{LayerSampler, Sampling, TreeIndex};
use sapwood::{RawColumn, Table};

use super::Target;

/// PaddlePaddle's tree file.
pub const PADDLE: Target = Target {
    name: "paddle",
    seeds: || {
        [(2, 2), (5, 2), (9, 3)].map(|(items, branch)| tree(items, branch).to_paddle_bytes()).into()
    },
    check: |bytes| TreeIndex::from_paddle_bytes(bytes).map(exercise).is_ok(),
};

/// A tree of the items from 1 to `items`.
pub fn tree(items: i64, branch: usize) -> TreeIndex {
    let ids = RawColumn::I64(Array1::from_iter(1..=items).into());
    let table = Table::from_columns([("item", ids)]).unwrap();
    TreeIndex::by_category(table.column("item").unwrap(), None, branch).unwrap()
}

pub fn exercise(tree: TreeIndex) {
    let bytes = tree.to_paddle_bytes();
    TreeIndex::from_paddle_bytes(&bytes).expect("a saved tree loads");
    let items = &tree.items()[..tree.items().len().min(3)];
    for level in 0..=tree.height() {
        let _ = (tree.layer_codes(level), tree.children_codes(0, level));
        let _ = (tree.travel_codes(&items[0], level), tree.ancestor_codes(items, level));
    }
    let sampling = Sampling { with_hierarchy: true, ..Sampling::default() };
    if let Ok(mut sampler) = LayerSampler::new(&tree, sampling) {
        let _ = sampler.sample(&[items], &items[..1]);
    }
}
