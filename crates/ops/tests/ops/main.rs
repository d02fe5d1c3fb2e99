//! Pipelines in Rust and in TOML. `tests/test_ops.py` holds each op to NumPy and polars.

mod blocks;
mod definitions;

use sapwood_ops::Pipeline;
use sapwood_ops::toml::Table;

/// The pipeline of inline tables such as `{ op = "log", inputs = "a" }`.
fn parsed(ops: &str) -> sapwood_ops::Result<Pipeline> {
    let mut file: Table = format!("ops = [{ops}]").parse().unwrap();
    Pipeline::from_toml(file.remove("ops").unwrap(), &mut |_| None)
}

/// One of each action that runs on [`blocks`]'s columns without leaving a row out.
const EVERY_KIND: &str = r#"
    { op = "fill", inputs = "n", outputs = "median", strategy = "median" },
    { op = "fill", inputs = "code", outputs = "usual", strategy = "most_frequent" },
    { op = "fill", inputs = "day", outputs = "dated", value = 2020-01-01 },
    { op = "clip", inputs = "n", outputs = "clipped", quantiles = [0.2, 0.8] },
    { op = "cast", inputs = "code", outputs = "level", to = "category" },
    { op = "cast", inputs = "n", outputs = "whole", to = "integer" },
    { op = "log", inputs = "n", outputs = "log", offset = 1 },
    { op = "exp", inputs = "n", outputs = "exp" },
    { op = "add", inputs = ["n", "log"], outputs = "sum" },
    { op = "subtract", inputs = ["day", "dated"], outputs = "days" },
    { op = "multiply", inputs = "n", outputs = "twice", constant = 2 },
    { op = "divide", inputs = ["n", "median"], outputs = "ratio" },
    { op = "average", inputs = ["n", "median"], outputs = "mean" },
    { op = "date_parts", inputs = "day", parts = ["year", "day_of_week"] },
    { op = "hash", inputs = ["code", "n"], outputs = "cross", buckets = 7 },
    { op = "split", inputs = "tags", separator = "|" },
    { op = "hash", inputs = "tags", outputs = "hashed", buckets = 100, seed = 3 },
    { op = "noise", inputs = "n", outputs = "noisy", scale = 1.5 },
    { op = "blank", inputs = "code", outputs = "blanked", probability = 0.5 },
    { op = "cast", inputs = "blanked", to = "text", mode = "train" },
    { op = "stack", inputs = ["median", "twice", "exp"], outputs = "scores" },
    { op = "softmax", inputs = "scores", outputs = "shares" },
    { op = "argmax", inputs = "scores", outputs = "best" },
    { op = "top_k", inputs = "scores", outputs = ["top", "values"], k = 2 },
    { op = "gather", inputs = "shares", outputs = "chosen", indices = "best" },
    { op = "threshold", inputs = "chosen", outputs = "sure", ds_id = ["!a", "!b"] },
    { op = "calibrate", inputs = "shares", target = "best", method = "isotonic" },
    { op = "one_hot", inputs = "best", classes = 3 },
    { op = "rename", inputs = "log", outputs = "logarithm" },
    { op = "drop", inputs = ["n", "code", "day"] },
"#;
