use std::fs;

use sapwood::table::Format;
use sapwood::{Dataset, Fit, Params, ReadOptions, Table};

use super::Target;

/// LibSVM text, and a round of training on it.
pub const LIBSVM: Target = Target { name: "libsvm", seeds, check };

fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "+1 1:0.708333 2:1 4:-0.320755\n-1 1:0.583333 3:-1e-3\n+1 2:1 13:1\n-1\n",
        "3 qid:1 1:1 2:0.2 # a comment\r\n0 qid:1 1:0 3:nan\r\n\r\n1 qid:7 0:4 2:inf\r\n",
        "\u{feff}# made by hand\n0.5\t3:1\t1:2\n2.5 10:7\n",
    ];
    texts.map(Vec::from).into()
}

fn check(bytes: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.svm");
    fs::write(&path, bytes).unwrap();
    let options = ReadOptions { format: Some(Format::LibSvm), ..ReadOptions::default() };
    let Ok(table) = Table::read(&path, &options) else { return false };
    if table.sparse().is_some_and(|matrix| matrix.columns() < 4096) {
        let params = Params { n_estimators: Some(1), n_jobs: Some(1), ..Params::default() };
        if let Ok(model) = Fit::new(Dataset::new(&table)).params(params).run() {
            model.predict(&table).expect("a model predicts the rows that it learnt from");
        }
    }
    true
}
