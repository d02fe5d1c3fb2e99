use sapwood::ops::Mode;
use sapwood::{Dataset, Model, ReadOptions, Table};

use crate::Folder;

const CONFIG: &str = r#"
n_estimators = 20
learning_rate = 0.5

[[before]]
op = "drop"
inputs = ["id", "size"]

[[before]]
op = "filter"
inputs = "y"
max = 80
mode = "train"

[[before]]
op = "divide"
inputs = "x"
constant = 100
ds_id = "cents"

[[before]]
op = "clip"
inputs = "x"
quantiles = [0, 1]

[[before]]
op = "log"
inputs = "x"
offset = 1

[[after]]
op = "threshold"
inputs = "prediction"
outputs = "large"
threshold = 50

[[after]]
op = "subtract"
inputs = ["y", "prediction"]
outputs = "error"
mode = "!infer"
"#;

#[test]
fn a_configuration_gives_ops_to_every_command() {
    let folder = Folder::new();
    folder.write("ops.toml", CONFIG);
    folder.write("cents.csv", "shop,x,y\na,200,20\nb,700,75\n");
    folder.write("new.csv", "shop,x\na,2\nb,7\n");
    let trained = folder
        .ok("train data.csv -t y --config ops.toml --cv 2 --validation cents.csv --ds-id cents");
    assert!(trained.contains("On validation set cents"), "{trained}");

    let described = folder.ok("inspect model.sapwood");
    for line in
        ["4  clip(x; quantiles = [0.0, 1.0]; learned = [[0.0, 8.0]])", "Ops after the model"]
    {
        assert!(described.contains(line), "{described}");
    }
    assert_eq!(folder.json("inspect model.sapwood")["before"][1]["mode"][0], "train");

    let predicted = folder.ok("predict model.sapwood new.csv");
    assert!(predicted.starts_with("large,prediction\n0.0,"), "{predicted}");
    assert_eq!(folder.ok("predict model.sapwood cents.csv --ds-id cents"), predicted);
    let metrics = folder.json("evaluate model.sapwood cents.csv --ds-id cents");
    assert!(metrics["metrics"]["rmse"].as_f64().unwrap() < 1.0, "{metrics}");

    let printed = folder.json("run model.sapwood cents.csv --mode test --ds-id cents");
    let table = Table::read(folder.0.path().join("cents.csv"), &ReadOptions::default()).unwrap();
    let model = Model::load(folder.0.path().join("model.sapwood")).unwrap();
    let rows = Dataset::new(&table).ds_id("cents");
    let keys = model.run(&rows, Mode::Test).unwrap();
    for key in ["x", "prediction", "large", "error"] {
        assert_eq!(printed[1][key], keys.numbers(key).unwrap()[1], "{key}");
    }
}

#[test]
fn wrong_ops_are_named() {
    let folder = Folder::new();
    for (config, code, expected) in [
        ("[before]\nop = 'log'", 2, "ops.toml: in `before`, it must be a list"),
        ("[[after]]\nop = 'log'\ninput = 'x'", 2, "op 1 (log): unknown setting `input`"),
        ("[[before]]\nop = 'log'\ninputs = 'y'", 2, "reads the target `y` in infer mode"),
        ("[[before]]\nop = 'log'\ninputs = 'z'", 1, "op 1 (log) needs `z` in"),
        ("[[before]]\nop = 'log'\ninputs = 'shop'", 1, "data.csv, line 2: column `shop` has"),
    ] {
        folder.write("ops.toml", config);
        folder.fails("train data.csv -t y --config ops.toml", code, expected);
    }
    folder.fails("train data.csv -t y --ds-id a", 2, "one --ds-id for each --validation");
}
