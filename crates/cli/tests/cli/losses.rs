use serde_json::json;

use crate::Folder;

const TRAIN: &str = "train data.csv -t y --ignore id,size --n-estimators 30 --learning-rate 0.5";

fn header(output: &str) -> &str {
    output.lines().next().unwrap()
}

#[test]
fn an_objective_settles_the_task() {
    let folder = Folder::new();
    let task = |flags: &str| {
        folder.json(&format!("train data.csv -t x --n-estimators 2 {flags}"))["task"].clone()
    };
    assert_eq!(task("--group shop"), "classification");
    assert_eq!(task("--objective poisson"), "regression");
    assert_eq!(task("--quantile 0.9"), "regression");
    assert_eq!(task("--objective pairwise --group shop"), "ranking");
    folder.fails(&format!("{TRAIN} --task ranking"), 1, "needs each row's `group`");
    folder.fails(&format!("{TRAIN} --task regression --objective log_loss"), 2, "for regression");

    folder.write("lives.csv", "dose,days,died\n1,5,1\n1,6,1\n2,20,0\n2,15,1\n");
    folder.ok("train lives.csv -t days,died --objective cox --min-child-weight 0");
    assert_eq!(header(&folder.ok("predict model.sapwood lives.csv")), "prediction");
    let measured = folder.json("evaluate model.sapwood lives.csv");
    assert!(measured["metrics"]["concordance"].as_f64().unwrap() > 0.8);
}

#[test]
fn quantiles_and_intervals_have_columns_of_their_own() {
    let folder = Folder::new();
    folder.ok(&format!("{TRAIN} --quantile 0.05,0.95"));
    folder.fails("predict model.sapwood data.csv --interval", 1, "not calibrated");
    folder.fails("calibrate model.sapwood data.csv -o model.sapwood", 2, "is an input");
    folder.ok("calibrate model.sapwood data.csv -o calibrated.sapwood");
    let predicted = folder.ok("predict calibrated.sapwood data.csv --interval");
    assert_eq!(header(&predicted), "lower,upper,prediction_0.05,prediction_0.95");
    folder.fails("predict calibrated.sapwood data.csv --interval 90", 2, "`coverage`");
}

#[test]
fn an_offset_is_read_again_and_a_warm_start_keeps_the_loss() {
    let folder = Folder::new();
    folder.ok(&format!("{TRAIN} --offset x --objective absolute_error"));
    let longer = folder.json("train data.csv --warm-start model.sapwood --n-estimators 35 -o more");
    assert_eq!(longer["offset"], json!(["x"]));
    assert_eq!(longer["parameters"]["objective"], "absolute_error");
    folder.write("new.csv", "shop,x,zero\na,1000,0\n");
    let predict = |flags: &str| {
        folder.json(&format!("predict more new.csv {flags}"))[0]["prediction"].as_f64().unwrap()
    };
    assert!((predict("") - predict("--offset zero") - 1000.0).abs() < 1e-9);
    folder.write("new.csv", "shop\na\n");
    folder.fails("predict more new.csv", 1, "it is the model's offset");
}

#[test]
fn constraints_and_class_weights_are_flags_or_toml() {
    let folder = Folder::new();
    let flags = "--monotone x=-1 --interaction x --interaction shop,0 --metric mae,r2";
    let set = folder.json(&format!("{TRAIN} {flags}"))["parameters"].clone();
    assert_eq!(set["monotone_constraints"], json!({"x": -1}));
    assert_eq!(set["interaction_constraints"], json!([["x"], ["shop", 0]]));
    assert_eq!(set["eval_metric"], json!(["mae", "r2"]));
    let r2 =
        || folder.json("evaluate model.sapwood data.csv --metric r2")["metrics"]["r2"].as_f64();
    assert!(r2().unwrap() < 0.1);
    folder.ok(&format!("{TRAIN} --monotone +1,0"));
    assert!(r2().unwrap() > 0.99);
    folder.fails(&format!("{TRAIN} --monotone -1"), 2, "each of 2 features, but has 1");
    folder.write("fit.toml", "monotone_constraints = { shop = 1 }");
    folder.fails(&format!("{TRAIN} --config fit.toml"), 2, "\"shop\", whose categories");

    let classes = "train data.csv -t size --ignore id,x,y --n-estimators 2 --class-weight";
    folder.ok(&format!("{classes} small=3,big=1"));
    assert_eq!(folder.json("predict model.sapwood data.csv")[9]["prediction"], "small");
    folder.fails(&format!("{classes} huge=3"), 2, "`huge`, which is not among the classes");
}

#[test]
fn a_query_file_is_found_or_named() {
    let folder = Folder::new();
    let row = |row: usize| format!("{} 1:{}\n", row % 3, row % 3);
    folder.write("rank.svm", &(0..60).map(row).collect::<String>());
    folder.write("sizes", &"6\n".repeat(10));
    assert_eq!(folder.json("train rank.svm --query-file sizes")["task"], "ranking");
    let named = folder.read("model.sapwood");
    folder.write("rank.svm.query", &"6\n".repeat(10));
    folder.ok("train rank.svm");
    assert_eq!(folder.read("model.sapwood"), named);
    let measured = folder.json("evaluate model.sapwood rank.svm");
    assert!(measured["metrics"]["ndcg@10"].as_f64().unwrap() > 0.999);
    folder.write("rank.svm.query", "6\n");
    folder.fails("train rank.svm", 1, "rank.svm.query: its groups have 6 rows in all");
}

#[test]
fn cross_validation_comes_before_the_same_final_model() {
    let folder = Folder::new();
    folder.ok(TRAIN);
    let plain = folder.read("model.sapwood");
    let scores = folder.json(&format!("{TRAIN} --cv 3"))["cv"]["rmse"].clone();
    assert_eq!(folder.read("model.sapwood"), plain);
    assert_eq!(scores["folds"].as_array().unwrap().len(), 3);
    assert!(scores["mean"].as_f64().unwrap() < 0.1);
    // A shop that a fold has not seen costs it that shop's 5.
    let by_shop = folder.json(&format!("{TRAIN} --cv 3 --group shop"));
    assert!(by_shop["cv"]["rmse"]["mean"].as_f64().unwrap() > 2.0);
    assert!(folder.ok(&format!("{TRAIN} --cv 3 --time x")).contains("Over 3 folds"));
    folder.fails(&format!("{TRAIN} --cv 4 --group shop"), 2, "the number of groups, 3");
}
