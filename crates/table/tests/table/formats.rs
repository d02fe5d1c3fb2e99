//! LibSVM, Parquet, and tables of several files.

use std::fs;

use sapwood_table::arrow_array::types::Int64Type;
use sapwood_table::arrow_array::{ArrayRef, Float64Array};

use crate::frames::entries;
use crate::*;

#[test]
fn libsvm_keeps_indices_labels_and_queries() {
    let table = read("# a comment\n+1 qid:4 3:0.5 1:2 # more\r\n\n-1 qid:5\n");
    assert_eq!(entries(&table), [vec![(1, 2.0), (3, 0.5)], vec![]]);
    let numbers = |name| table.column(name).unwrap().numbers().unwrap().to_vec();
    assert_eq!((numbers("label"), numbers("qid")), (vec![1.0, -1.0], vec![4.0, 5.0]));
    assert_says(table.column("label").unwrap().error(Some(1), ""), "line 4");

    let (schema, _) = fit(&table);
    assert_eq!((schema.fields.len(), schema.sparse_columns), (0, 4));
    for serving in ["0 1:7\n", "0 1:7 9:1\n"] {
        let serving = read(serving);
        let features = schema.encode(&serving).unwrap();
        assert_eq!(features.count(), 4);
        assert!(features.sparse().unwrap().row(0).eq([(1, 7.0)]));
    }
}

#[test]
fn bad_libsvm_names_its_line() {
    assert_says(read_error("1 1:2\n0 2:x\n"), "line 2: \"2:x\" is not");
    assert_says(read_error("1 1:2 1:3\n"), "line 1: the index 1 is repeated");
    assert_says(read_error("1 99999999999:2\n"), "limit");
}

#[test]
fn the_plain_numbers_of_several_files_become_one_array() {
    let folder = tempfile::tempdir().unwrap();
    let parts = [
        [vec![Some(0.5), Some(1.5)], vec![Some(1.0), None], vec![Some(2.0), Some(3.0)]],
        [vec![Some(2.5)], vec![Some(4.0)], vec![Some(5.0)]],
    ];
    for (part, [plain, gaps, mixed]) in parts.into_iter().enumerate() {
        let [plain, gaps, mixed] = [plain, gaps, mixed].map(Float64Array::from);
        let mixed: ArrayRef = match part {
            0 => Arc::new(mixed),
            _ => Arc::new(mixed.unary::<_, Int64Type>(|value| value as i64)),
        };
        let columns = [Arc::new(plain), Arc::new(gaps), mixed].map(|it| RawColumn::Arrow(vec![it]));
        let table = Table::from_columns(["plain", "gaps", "mixed"].into_iter().zip(columns));
        table.unwrap().write(folder.path().join(format!("{part}.parquet"))).unwrap();
    }
    let table = Table::read(folder.path(), &ReadOptions::default()).unwrap();
    assert_eq!(fit(&table).1, ["0.5 1.5 2.5", "1 _ 4", "2 3 5"]);
    let is_joined =
        |name| matches!(table.column(name).unwrap().raw(), RawColumn::Arrow(it) if it.len() == 1);
    assert_eq!(["plain", "gaps", "mixed"].map(is_joined), [true, false, false]);
}

#[test]
fn a_folder_or_glob_is_one_table() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    read("a,b\n1,x\n").write(path("part-0.parquet")).unwrap();
    read("b,a\ny,2\nx,3\n").write(path("part-1.parquet")).unwrap();
    fs::write(path("_SUCCESS"), "").unwrap();
    let options = ReadOptions::default();
    for place in [folder.path().into(), path("*.parquet")] {
        let table = Table::read(place, &options).unwrap();
        assert_eq!(fit(&table).1, ["1 2 3", "#0 #1 #0"]);
        assert_says(table.column("a").unwrap().error(Some(2), ""), "part-1.parquet, row 2");
    }
    let whole = fs::read(path("part-0.parquet")).unwrap();
    assert_says(read_error(&whole[..whole.len() - 3]), "cut off");
    read("a,c\n1,2\n").write(path("part-2.parquet")).unwrap();
    assert_says(
        Table::read(folder.path(), &options).unwrap_err(),
        "part-2.parquet: there is no column `b`",
    );
    assert_says(Table::read(path("*.csv"), &options).unwrap_err(), "no data file");
}
