//! Tests of the built command.

mod convert;
mod explain;
#[cfg(unix)]
mod interruption;
mod losses;
mod ops;
mod reference;
mod refusals;
mod report;
mod retriever;
mod search;
mod streaming;
mod workflow;

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

/// A folder with `data.csv`, in which `y` is `10 x` plus 5 where `shop` is `b`, and `size` is
/// `big` where `x` is at least 5.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let row = |id: usize| {
            let (x, shop) = (id % 10, ["a", "b", "c"][id % 3]);
            let (y, size) = (10 * x + 5 * usize::from(shop == "b"), ["small", "big"][x / 5]);
            format!("{id:04},{x},{shop},{y},{size}\n")
        };
        folder.write(
            "data.csv",
            &format!("id,x,shop,y,size\n{}", (0..600).map(row).collect::<String>()),
        );
        folder
    }

    /// The same, with a model of `y` in `model.sapwood`.
    fn with_model() -> Self {
        let folder = Self::new();
        folder.ok("train data.csv -t y --ignore id,size --n-estimators 60 --learning-rate 0.5");
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.path().join(name)).ok()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sapwood"));
        command.current_dir(&self.0).args(line.split_whitespace());
        command
    }

    /// The standard output of a command that must succeed in silence.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert_eq!((status.code(), &*String::from_utf8_lossy(&stderr)), (Some(0), ""), "{line}");
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, code: i32, expected: &str) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert!(message.contains(expected), "{line}: {message}");
        assert_eq!((status.code(), stdout.len()), (Some(code), 0), "{line}: {message}");
    }
}
