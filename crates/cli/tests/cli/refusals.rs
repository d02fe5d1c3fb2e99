use crate::Folder;

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::new();
    folder.fails("train data.csv", 2, "--target");
    folder.fails("train data.csv -t y --max-dept 3", 2, "--max-depth");
    folder.fails("train data.csv -t y --subsample -1", 2, "`subsample` must be a number above 0");
    folder.write("fit.toml", "max_dept = 3");
    folder.fails("train data.csv -t y --config fit.toml", 2, "fit.toml: parameter `max_dept`");
}

#[test]
fn bad_data_exits_with_1_and_leaves_the_output_alone() {
    let folder = Folder::with_model();
    let model = folder.read("model.sapwood");
    folder.fails("train absent.csv -t y", 1, "absent.csv");
    folder.fails("train data.csv -t z", 1, "data.csv: there is no column `z`");
    folder.write("bad.csv", "x,shop,y,w\n1,a,1.5,1\n2,a,,1\noops,b,2,-1\n");
    folder.fails("train bad.csv -t y", 1, "bad.csv, line 3: column `y` is missing");
    folder.fails("train bad.csv -t y --task classification", 1, "continuous");
    folder.fails("train bad.csv -t shop --weight w", 1, "bad.csv, line 4: column `w`");
    folder.fails("predict model.sapwood bad.csv -o out.csv", 1, "line 4: column `x` has \"oops\"");
    folder.fails("inspect data.csv", 1, "data.csv");
    assert_eq!((folder.read("model.sapwood"), folder.read("out.csv")), (model, None));
}

#[test]
fn an_unwritable_output_is_found_before_anything_is_read() {
    Folder::new().fails("train absent.csv -t y -o nowhere/model", 1, "cannot write nowhere/model");
}

#[test]
fn no_command_overwrites_its_input() {
    let folder = Folder::with_model();
    let inputs = || (folder.read("data.csv"), folder.read("model.sapwood"));
    let before = inputs();
    for line in [
        "train data.csv -t y -o ./data.csv",
        "train *.csv -t y -o data.csv",
        "train data.csv --warm-start model.sapwood",
        "predict model.sapwood data.csv -o data.csv",
        "predict model.sapwood data.csv -o model.sapwood",
    ] {
        folder.fails(line, 2, "is an input");
    }
    assert!(inputs() == before);
}
