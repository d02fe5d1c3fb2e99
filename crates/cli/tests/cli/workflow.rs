use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::Folder;

#[track_caller]
fn assert_near(found: &serde_json::Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 0.05, "{found} is not near {expected}");
}

#[test]
fn a_regression_is_trained_used_and_measured() {
    let folder = Folder::with_model();
    folder.write("new.csv", "shop,id,x\nb,007,3\na,=1+1,9\n");
    let rows = folder.json("predict model.sapwood new.csv --keep id");
    assert_near(&rows[0]["prediction"], 35.0);
    assert_near(&rows[1]["prediction"], 90.0);
    let expected =
        format!("id,prediction\n007,{}\n'=1+1,{}\n", rows[0]["prediction"], rows[1]["prediction"]);
    assert_eq!(folder.ok("predict model.sapwood new.csv --keep id"), expected);
    folder.ok("predict model.sapwood new.csv --keep id -o out.csv");
    assert_eq!(folder.read("out.csv").unwrap(), expected.as_bytes());

    folder.ok("predict model.sapwood new.csv --keep x,shop -o out.parquet");
    assert_eq!(
        folder.json("evaluate model.sapwood out.parquet -t prediction")["metrics"]["rmse"],
        0.0
    );
    assert_near(&folder.json("evaluate model.sapwood data.csv")["metrics"]["rmse"], 0.0);

    let described = folder.json("inspect model.sapwood");
    assert_eq!(described["columns"][1], json!({"name": "shop", "kind": "category", "levels": 3}));
    let leaves = folder.json("predict model.sapwood new.csv --leaves");
    assert_eq!(leaves[0].as_object().unwrap().len(), described["trees"]);
    assert!(folder.ok("inspect model.sapwood").contains("3 levels: a, b, c"));
}

#[test]
fn classes_are_inferred_and_named_in_the_output() {
    let folder = Folder::new();
    let trained = folder.command("train data.csv -t size --ignore id --ignore y").output().unwrap();
    assert!(trained.stderr.starts_with(b"warning: column `x` gives the target away"));
    let summary = String::from_utf8(trained.stdout).unwrap();
    assert!(
        summary.contains("2 classes: big, small") && summary.contains("On held-out rows"),
        "{summary}"
    );
    let row = &folder.json("predict model.sapwood data.csv")[7];
    assert_eq!(row["prediction"], "big");
    assert_near(&row["probability_big"], 1.0);
    let raw = folder.json("predict model.sapwood data.csv --raw")[7]["raw"].as_f64().unwrap();
    assert_near(&row["probability_small"], 1.0 / (1.0 + (-raw).exp()));
}

#[test]
fn several_targets_give_several_predictions() {
    let folder = Folder::new();
    folder.write("two.csv", &format!("x,a,b\n{}", "0,1,20\n1,3,40\n".repeat(50)));
    folder.ok("train two.csv -t a -t b --n-estimators 30 --learning-rate 0.5");
    let row = &folder.json("predict model.sapwood two.csv")[1];
    assert_near(&row["prediction_a"], 3.0);
    assert_near(&row["prediction_b"], 40.0);
}

#[test]
fn weights_and_libsvm_labels_are_used() {
    let folder = Folder::new();
    folder.write("weighted.csv", "x,y,w\n1,0,1\n1,4,3\n");
    folder.ok("train weighted.csv -t y --weight w --task regression --n-estimators 1");
    assert_near(&folder.json("predict model.sapwood weighted.csv")[0]["prediction"], 3.0);
    assert_near(
        &folder.json("evaluate model.sapwood weighted.csv")["metrics"]["rmse"],
        3_f64.sqrt(),
    );

    folder.write("data.svm", &"-1 1:1\n+1 2:1\n".repeat(50));
    folder.ok("train data.svm --n-estimators 5");
    assert_eq!(folder.json("predict model.sapwood data.svm")[0]["prediction"], -1);
}

#[test]
fn flags_override_the_configuration() {
    let folder = Folder::new();
    folder.write("fit.toml", "n_estimators = 3\nmax-depth = 4\ncategorical_features = ['x']\n");
    let train = "train data.csv -t y --ignore id,size --config fit.toml";
    let first = folder.json(&format!("{train} --max-depth 2 --validation data.csv"));
    assert_eq!((&first["rounds"], &first["depth"]), (&json!(3), &json!(2)));
    assert_eq!(first["columns"][0]["kind"], "category");
    assert_eq!(first["held_out"][0]["validation_set"], 0);
    let more = folder.json(&format!("{train} --warm-start model.sapwood --n-estimators 5 -o more"));
    assert_eq!(more["rounds"], 5);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with_model();
    let mut command = folder.command("predict model.sapwood -");
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(&folder.read("data.csv").unwrap()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));
}
