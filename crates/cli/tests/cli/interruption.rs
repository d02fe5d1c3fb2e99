use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::Folder;

const STATE: &str = "state/checkpoint.bin";

/// Starts training, and returns once it has written a new checkpoint, unless it ends first.
fn run_until_saved(folder: &Folder, line: &str) -> Option<Child> {
    let before = folder.read(STATE);
    let mut child =
        folder.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        if folder.read(STATE) != before {
            return Some(child);
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    None
}

#[test]
fn a_killed_run_resumes_to_the_model_of_an_unbroken_one() {
    let folder = Folder::new();
    let train = "train data.csv -t y --ignore size --categorical x --n-estimators 400 --subsample 0.7 \
                 --colsample-bynode 0.7 --dropout 0.1 --random-state 5";
    folder.ok(&format!("{train} -o unbroken"));
    let resumable = format!("{train} --checkpoint state -o resumed");
    let mut killed = 0;
    for delay in [0, 1, 3, 10, 30] {
        let Some(mut child) = run_until_saved(&folder, &resumable) else { break };
        std::thread::sleep(Duration::from_millis(delay));
        child.kill().unwrap();
        killed += usize::from(child.wait().unwrap().code().is_none());
    }
    assert!(killed > 0, "every run ended before it was killed");
    folder.ok(&resumable);
    assert!(folder.read("resumed").unwrap() == folder.read("unbroken").unwrap());
    folder.fails(&format!("{resumable} --max-depth 3"), 1, "the checkpoint in state");
}

#[test]
fn a_signal_saves_the_best_model_so_far() {
    for signal in ["INT", "TERM"] {
        let folder = Folder::new();
        let train =
            "train data.csv -t y --n-estimators 1000000 --learning-rate 0.001 --checkpoint state";
        let mut child = run_until_saved(&folder, train).unwrap();
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(1));
        let described = folder.json("inspect model.sapwood");
        assert_eq!(described["ending"], "interrupted");
        assert!(described["rounds"].as_u64().unwrap() > 0);
    }
}
