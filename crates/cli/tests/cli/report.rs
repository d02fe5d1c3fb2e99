//! `sapwood report`.

use crate::Folder;

impl Folder {
    /// The same, with a model of `size` and other rows in `new.csv`.
    fn with_classifier() -> Self {
        let folder = Self::new();
        let row = |id: usize| {
            let size = ["small", "big"][usize::from(id % 10 + id % 7 > 8)];
            format!("{},{},{size}\n", id % 10, ["a", "<b>", "c"][id % 3])
        };
        let rows = |count| format!("x,shop,size\n{}", (0..count).map(row).collect::<String>());
        folder.write("old.csv", &rows(300));
        folder.write("new.csv", &rows(200));
        folder.ok("train old.csv -t size --n-estimators 10 --learning-rate 0.3 --max-depth 2");
        folder
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name).unwrap()).unwrap()
    }
}

#[test]
fn the_page_goes_to_a_file_or_to_standard_output() {
    let folder = Folder::with_classifier();
    assert_eq!(folder.ok("report model.sapwood new.csv"), "Saved report.html\n");
    let page = folder.text("report.html");
    assert!(page.contains("Measured on 200 rows of new.csv") && page.contains("&#60;b&#62;"));
    assert_eq!(folder.ok("report model.sapwood new.csv -o - --n-jobs 1"), page);
    let alone = folder.json("report model.sapwood -o alone.html");
    assert_eq!(alone["plots"], serde_json::json!(["importance", "tree"]));
}

#[test]
fn plots_come_alone_or_all_together() {
    let folder = Folder::with_classifier();
    let plot = folder.ok("report model.sapwood new.csv --plot shap_dependence:x --plots out/svg");
    assert!(plot.starts_with("<svg") && folder.read("report.html").is_none());
    assert_eq!(folder.text("out/svg/shap_dependence-x.svg"), plot);
    folder.ok("report model.sapwood new.csv --plot roc -o roc.svg");
    assert_eq!(folder.text("out/svg/roc.svg"), folder.text("roc.svg"));
}

#[test]
fn mistakes_are_named_and_harm_no_file() {
    let folder = Folder::with_classifier();
    let rows = folder.text("new.csv");
    folder.fails("report model.sapwood new.csv -o new.csv", 2, "is an input");
    folder.fails("report model.sapwood new.csv --plot pie", 2, "this report has [\"roc\"");
    folder.fails("report model.sapwood new.csv --columns wind", 2, "columns are x, shop");
    folder.fails("report model.sapwood new.csv -t height", 1, "no column `height`");
    assert_eq!((folder.text("new.csv"), folder.read("report.html")), (rows, None));
}

#[test]
fn dense_members_are_listed_once() {
    let folder = Folder::new();
    folder.ok("search data.csv -t y --ignore id,size --candidate-pool linear --max-iterations 1");
    let members = folder.json("inspect model.sapwood")["dense_members"].as_array().unwrap().len();
    let page = folder.ok("report model.sapwood -o -");
    assert_eq!(page.matches(&format!(">{members} linear<")).count(), 1);
}
