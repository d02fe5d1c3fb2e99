//! `sapwood search`.

use crate::Folder;

const SEARCH: &str = "search data.csv -t y --ignore id,size --folds 3";
const POOL: &str = "max_iterations = 2\nstrategies = [\"grow\"]\ncandidate_pool = [\n\
                    \"linear\", { kind = \"boosted\", learning_rate = 0.5, n_estimators = 40 }]";

#[test]
fn a_search_saves_an_ordinary_model_and_a_replay_that_rebuilds_it() {
    let folder = Folder::new();
    folder.write("pool.toml", POOL);
    let printed = folder.ok(&format!("{SEARCH} --config pool.toml --save-replay replay.json"));
    assert!(printed.contains("t0_linear0") && printed.contains("Tried 4 candidates"), "{printed}");
    assert!(folder.json("evaluate model.sapwood data.csv")["metrics"]["r2"].as_f64() > Some(0.999));

    let replayed = folder.json(&format!("{SEARCH} --replay replay.json -o again.sapwood"));
    assert!(replayed["leaderboard"].as_array().unwrap().len() <= 2);
    assert_eq!(replayed["replay"].as_array().unwrap().len(), 2);
    assert_eq!(
        folder.ok("predict again.sapwood data.csv"),
        folder.ok("predict model.sapwood data.csv")
    );
}

#[test]
fn a_budget_ends_a_search_for_classes() {
    let searched = Folder::new().json("search data.csv -t shop --ignore id,y --time-budget 0.2");
    assert_eq!([&searched["task"], &searched["ending"]], ["classification", "time_budget"]);
}

#[test]
fn bad_usage_is_named_before_anything_is_written() {
    let folder = Folder::new();
    folder.write("replay.json", "{}");
    folder.write("sizes.txt", "300\n300\n");
    for (flags, message) in [
        ("--strategies some", "`strategies` must be some of solo, grow, all"),
        ("--max_iterations 0", "`max_iterations` must be"),
        ("--query-file sizes.txt -o sizes.txt", "is an input"),
        ("--candidate-pool linear,svm", "the kinds are boosted"),
        ("--replay replay.json", "replay.json: must be a JSON list"),
        ("--save-replay model.sapwood", "the same file"),
        ("--task ranking", "cannot be ranking"),
    ] {
        folder.fails(&format!("{SEARCH} {flags}"), 2, message);
    }
    assert_eq!(folder.read("model.sapwood"), None);
}
