use sapwood_ops::toml::Table;
use sapwood_ops::{Action, Mode, Op, Pipeline, State};

use crate::blocks::{fitted, results};
use crate::parsed;

#[test]
fn toml_and_rust_values_are_one_pipeline() {
    let log = Op::new(Action::Log { offset: Some(1.0) }).inputs(["a"]).outputs(["b"]);
    let ops = [log.mode(["!infer"]), Op::gather(["i"]).inputs(["x"]).ds_id(["new"])];
    let text = r#"{ op = "log", inputs = "a", outputs = ["b"], offset = 1, mode = "!infer" },
                  { op = "gather", inputs = "x", indices = "i", ds_id = "new" }"#;
    let pipeline = parsed(text).unwrap();
    assert_eq!(pipeline, Pipeline::new(ops).unwrap());
    assert_eq!(pipeline.ops()[0].to_string(), "log(a -> b; offset = 1.0; mode = !infer)");
    assert_eq!(pipeline.needs(&State::new(Mode::Test).ds_id("new")), ["a", "i", "x"]);
}

#[test]
fn what_ops_have_learned_survives_as_text() {
    let pipeline = fitted();
    let mut file: Table =
        Table::from_iter([("ops".into(), pipeline.to_toml())]).to_string().parse().unwrap();
    let read = Pipeline::from_toml(file.remove("ops").unwrap(), &mut |_| None).unwrap();
    assert_eq!(read, pipeline);
    assert_eq!(results(&read, 0..6), results(&pipeline, 0..6));
}

#[test]
fn a_mistake_is_named_with_its_op() {
    for (op, expected) in [
        (r#"{ inputs = "a" }"#, "it needs `op`"),
        (r#"{ op = "lg", inputs = "a" }"#, "op 2 (lg): unknown name `lg`, expected one of"),
        (r#"{ op = "log", input = "a" }"#, "unknown setting `input`"),
        (r#"{ op = "drop", inputs = "a", modes = "train" }"#, "unknown setting `modes`"),
        (r#"{ op = "hash", inputs = "a" }"#, "missing setting `buckets`"),
        (r#"{ op = "hash", inputs = "a", buckets = 1e3 }"#, "a whole number"),
        (r#"{ op = "fill", inputs = "a", value = [1] }"#, "a value must be"),
        (r#"{ op = "custom", name = "mine" }"#, "the custom op `mine`"),
        (r#"{ op = "log", inputs = "a", learned = { bounds = [[0, 1]] } }"#, "does not suit"),
        (
            r#"{ op = "clip", inputs = "a", quantiles = [0, 1], learned = { bounds = [[1, nan]] } }"#,
            "does not suit",
        ),
        ("3", "op 2 is no table"),
    ] {
        let message =
            parsed(&format!(r#"{{ op = "drop", inputs = "z" }}, {op}"#)).unwrap_err().to_string();
        assert!(message.starts_with("op 2") && message.contains(expected), "{message}");
    }
}
