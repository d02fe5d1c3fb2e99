use std::fs;
use std::io::{self, Write};

use ndarray::Array1;
use sapwood_table::{check_writable, write_atomically};

use crate::*;

fn csv(table: &Table<'_>) -> String {
    let mut written = Vec::new();
    table.write_csv(&mut written).unwrap();
    String::from_utf8(written).unwrap()
}

#[test]
fn text_cannot_become_a_formula() {
    let table = strings(&["=1+1", " @cmd", "-2+3", "-2.5", "a,\"b\""]);
    assert_eq!(csv(&table), "x\n'=1+1\n' @cmd\n'-2+3\n-2.5\n\"a,\"\"b\"\"\"\n");
    assert_eq!(csv(&read("=a,id\n1,007\n")), "'=a,id\n1,007\n");
}

#[test]
fn floats_survive_every_format() {
    let numbers: Vec<f64> = (-20_000..50_000).map(|step| 1.01_f64.powi(step) / 3.0).collect();
    let folder = tempfile::tempdir().unwrap();
    for name in ["a.csv", "a.tsv", "a.parquet"] {
        let path = folder.path().join(name);
        column(RawColumn::F64(Array1::from(numbers.clone()).into())).write(&path).unwrap();
        let table = Table::read(path, &ReadOptions::default()).unwrap();
        assert!(*table.column("x").unwrap().numbers().unwrap() == numbers, "{name}");
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept");
    fs::write(&path, "old").unwrap();
    let failed =
        write_atomically(&path, |file| file.write_all(b"half").and(Err(io::Error::other("full"))));
    assert_says(failed.unwrap_err(), "full");
    check_writable(&path).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert!(check_writable(&folder.path().join("absent/file")).is_err());

    let fresh = folder.path().join("fresh");
    write_atomically(&fresh, |file| file.write_all(b"new")).unwrap();
    assert_eq!(
        fs::metadata(fresh).unwrap().permissions(),
        fs::metadata(path).unwrap().permissions()
    );
}
