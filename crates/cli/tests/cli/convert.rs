use crate::Folder;

const LIGHTGBM: &str = "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\n\
    max_feature_idx=1\nobjective=regression\nfeature_names=x shop\nfeature_infos=[0:9] -1:0:1\n\n\
    Tree=0\nnum_leaves=3\nnum_cat=1\nsplit_feature=0 1\nsplit_gain=9 1\nthreshold=4.5 0\n\
    decision_type=2 1\nleft_child=-1 -2\nright_child=1 -3\nleaf_value=1 2 3\nleaf_count=4 1 2\n\
    cat_boundaries=0 1\ncat_threshold=2\n\nend of trees\n\npandas_categorical:[[\"a\", \"b\"]]\n";

#[test]
fn a_model_comes_in_from_lightgbm_and_goes_out_to_xgboost() {
    let folder = Folder::new();
    folder.write("lightgbm.txt", LIGHTGBM);
    folder.write("new.csv", "shop,x\nb,4.5\nb,5\nc,5\n");
    folder.fails("predict lightgbm.txt new.csv", 1, "must be imported or converted");
    assert!(folder.ok("convert lightgbm.txt own.sapwood").contains("imported from LightGBM"));
    assert_eq!(folder.json("convert own.sapwood xgb.json --format xgboost")["format"], "xgboost");
    folder.ok("convert xgb.json back.sapwood");
    for model in ["own", "back"] {
        let predicted = folder.ok(&format!("predict {model}.sapwood new.csv"));
        let values: Vec<f64> = predicted.lines().skip(1).map(|it| it.parse().unwrap()).collect();
        assert_eq!(values, [1.0, 2.0, 3.0]);
    }
    assert_eq!(folder.json("inspect back.sapwood")["imported_from"], "XGBoost");

    folder.ok("convert own.sapwood dump.json");
    let dump: serde_json::Value =
        serde_json::from_slice(&folder.read("dump.json").unwrap()).unwrap();
    assert_eq!(dump["trees"][0]["nodes"][0]["at_most"], 4.5);
}

#[test]
fn a_refused_conversion_writes_nothing() {
    let folder = Folder::new();
    folder.write("lightgbm.txt", LIGHTGBM);
    folder.write("cycle.txt", &LIGHTGBM.replace("right_child=1 -3", "right_child=1 0"));
    folder.write("zeros.txt", &LIGHTGBM.replace("decision_type=2", "decision_type=4"));
    folder.fails("convert cycle.txt out.sapwood", 1, "cycle.txt is damaged: in tree 0");
    folder.fails("convert data.csv out.sapwood", 1, "data.csv is not a model of Sapwood, XGBoost");
    folder.fails(
        "convert zeros.txt out.json --format xgboost",
        1,
        "zero for missing in column `x`",
    );
    folder.fails("convert lightgbm.txt out.bin", 2, "needs --format");
    folder.fails("convert lightgbm.txt lightgbm.txt --format json", 2, "is an input");
    assert!(["out.sapwood", "out.json", "out.bin"].iter().all(|it| folder.read(it).is_none()));
}
