//! Commands that go through their input a block at a time. Each file of a folder is a block.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use sapwood::{ReadOptions, Table};

use crate::Folder;

/// Deals the rows of `data.csv` into files of the folder `parts`, of which one is empty.
fn with_parts(folder: &Folder) {
    let text = String::from_utf8(folder.read("data.csv").unwrap()).unwrap();
    let lines: Vec<_> = text.lines().collect();
    fs::create_dir(folder.0.path().join("parts")).unwrap();
    for (part, rows) in [1..2, 2..2, 2..400, 400..lines.len()].into_iter().enumerate() {
        folder
            .write(&format!("parts/{part}.csv"), &[&lines[..1], &lines[rows]].concat().join("\n"));
    }
}

fn drafts(folder: &Folder) -> usize {
    let names = fs::read_dir(&folder.0).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with(".sapwood")).count()
}

#[test]
fn blocks_give_what_one_table_does() {
    let folder = Folder::with_model();
    with_parts(&folder);
    folder.ok(
        "train data.csv -t x --group shop --task ranking --n-estimators 2 --ignore y,id -o ranker",
    );
    for line in [
        "predict model.sapwood DATA --keep id",
        "predict model.sapwood DATA --keep id --json",
        "explain model.sapwood DATA --interactions",
        "evaluate model.sapwood DATA --weight x --json",
        "evaluate ranker DATA --eval-metric ndcg@150 --json",
    ] {
        let [whole, parts] =
            ["data.csv", "parts"].map(|data| folder.ok(&line.replace("DATA", data)));
        assert!(whole == parts, "{line}");
    }
}

#[test]
fn a_kept_column_of_parquet_widens_with_its_values() {
    let folder = Folder::with_model();
    folder.write("a.csv", "id,x,shop\n7,1,a\n,1,a\n");
    folder.write("b.csv", "id,x,shop\n007,1,a\n");
    folder.ok("predict model.sapwood [ab].csv --keep id -o out.parquet");
    let written =
        Table::read(folder.0.path().join("out.parquet"), &ReadOptions::default()).unwrap();
    let ids = written.column("id").unwrap().values().unwrap();
    let text = |id: &str| Some(sapwood::Level::Text(id.into()));
    assert_eq!(ids.collect::<Vec<_>>(), [text("7"), None, text("007")]);
}

#[test]
fn a_fault_in_a_later_block_leaves_the_old_output() {
    let folder = Folder::with_model();
    with_parts(&folder);
    folder.write("parts/9.csv", "id,x,shop,y,size\n1,2,a,3,big\n1,two,a,3,big\n");
    for output in ["out.csv", "out.parquet", "out.txt --json"] {
        let name = output.split(' ').next().unwrap();
        folder.write(name, "old");
        folder.fails(&format!("predict model.sapwood parts -o {output}"), 1, "9.csv, line 3");
        assert_eq!((folder.read(name).unwrap(), drafts(&folder)), (b"old".into(), 0));
    }
}

#[test]
fn standard_input_is_read_like_a_file() {
    let folder = Folder::with_model();
    let mut command = folder.command("predict model.sapwood -");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&folder.read("data.csv").unwrap()).unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(output, folder.ok("predict model.sapwood data.csv"));
}

#[cfg(target_os = "linux")]
#[test]
fn redirected_input_is_not_overwritten_and_a_full_disk_is_named() {
    let folder = Folder::with_model();
    let data = fs::File::open(folder.0.path().join("data.csv")).unwrap();
    let output =
        folder.command("predict model.sapwood - -o data.csv").stdin(data).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    folder.fails("predict model.sapwood data.csv -o /dev/full", 1, "/dev/full: No space left");
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_wait_for_input_and_leaves_no_file() {
    let folder = Folder::with_model();
    let mut command = folder.command("predict model.sapwood - -o out.csv");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    // The command takes more than a few buffers' worth only once it has started its output.
    input
        .write_all(format!("x,shop\n{}", format!("1,{:1000}\n", "a").repeat(3_000)).as_bytes())
        .unwrap();
    let kill = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "error: interrupted; out.csv was not written\n"
    );
    assert_eq!((output.status.code(), folder.read("out.csv"), drafts(&folder)), (Some(1), None, 0));
}
