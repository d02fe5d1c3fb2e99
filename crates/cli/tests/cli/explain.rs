//! `sapwood explain` and `sapwood tree`.

use serde_json::Value;

use crate::Folder;

fn number(row: &Value, name: &str) -> f64 {
    row[name].as_f64().unwrap_or_else(|| panic!("{row} has no {name}"))
}

#[test]
fn each_row_adds_up_to_its_raw_score() {
    let folder = Folder::with_model();
    let scores = folder.json("predict model.sapwood data.csv --raw");
    for (flag, header) in [
        ("", "id,base,shap_x,shap_shop\n0000,"),
        ("--interactions", "id,base,shap_x:x,shap_x:shop,shap_shop:shop\n0000,"),
    ] {
        let line = format!("explain model.sapwood data.csv {flag}");
        assert!(folder.ok(&format!("{line} --keep id")).starts_with(header));
        let rows = folder.json(&format!("{line} --offset y"));
        for at in 0..600 {
            let sum: f64 = rows[at].as_object().unwrap().values().filter_map(Value::as_f64).sum();
            let y = 10 * (at % 10) + 5 * usize::from(at % 3 == 1);
            assert!((sum - y as f64 - number(&scores[at], "raw")).abs() < 1e-9);
        }
    }
}

#[test]
fn importance_and_dependence_follow_the_data() {
    let folder = Folder::with_model();
    let rows = folder.json("explain model.sapwood data.csv --importance --metric mae");
    assert_eq!([&rows[0]["column"], &rows[1]["column"]], ["x", "shop"]);
    // A shuffle changes whether the shop is `b` in four rows of nine.
    assert!((number(&rows[1], "mae_increase") - 5.0 * 4.0 / 9.0).abs() < 0.3);

    let rows = folder.json("explain model.sapwood data.csv --dependence x,shop");
    assert_eq!(rows.as_array().unwrap().len(), 30);
    for row in rows.as_array().unwrap() {
        let y = 10.0 * number(row, "x") + if row["shop"] == "b" { 5.0 } else { 0.0 };
        assert!((number(row, "mean_prediction") - y).abs() < 0.1, "{row}");
    }
}

#[test]
fn a_tree_is_printed_and_bad_requests_are_refused() {
    let folder = Folder::with_model();
    assert!(folder.ok("tree model.sapwood").contains("\n[0] x <= 4"));
    assert!(folder.ok("tree model.sapwood 1 --graphviz").starts_with("digraph"));
    folder.fails("tree model.sapwood 999", 2, "is 999, but there are");
    let explain = "explain model.sapwood data.csv";
    folder.fails(&format!("{explain} --importance --interactions"), 2, "cannot be used with");
    folder.fails(&format!("{explain} --metric mae"), 2, "--importance");
    folder.fails(&format!("{explain} --interactions --metric mae"), 2, "--eval-metric");
    folder.fails(&format!("{explain} --dependence size"), 2, "columns are x, shop");
    folder.fails(&format!("{explain} -o data.csv"), 2, "is an input");
}
