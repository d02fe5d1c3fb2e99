//! A row's results do not depend on the rows beside it.

use std::ops::Range;

use sapwood_ops::arrow_cast::display::{ArrayFormatter, FormatOptions};
use sapwood_ops::{Batch, Mode, Pipeline, State};
use sapwood_table::{ReadOptions, Table};

use crate::{EVERY_KIND, parsed};

/// Alone, some rows' cells look like whole numbers, and others like nothing at all.
const ROWS: [&str; 6] = [
    "0,1.5,007,2024-02-29,a|b",
    "1,2,7,2021-03-04 05:06:07,3",
    "2,,x1,,",
    "3,?,,1969-12-31,b||c",
    "4,40,007,NA,7|8",
    "5,-3,12,2000-01-01,a",
];

pub fn table(rows: Range<usize>) -> Table<'static> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.csv");
    std::fs::write(&path, format!("id,n,code,day,tags\n{}\n", ROWS[rows.clone()].join("\n")))
        .unwrap();
    Table::read(&path, &ReadOptions::default()).unwrap().with_first_row(rows.start)
}

pub fn fitted() -> Pipeline {
    let mut pipeline = parsed(EVERY_KIND).unwrap();
    pipeline.fit(&mut Batch::from(&table(0..6)), &State::new(Mode::Train)).unwrap();
    pipeline
}

/// Each row's results as text, in which 2 and 2.0 are one, and so are null and NaN.
pub fn results(pipeline: &Pipeline, rows: Range<usize>) -> Vec<Vec<String>> {
    let table = table(rows);
    let mut batch = Batch::from(&table);
    pipeline.run(&mut batch, &State::new(Mode::Train)).unwrap();
    let cell = |key: &str, row: usize| {
        let (array, options) = (batch.array(key).unwrap(), FormatOptions::new().with_null("NaN"));
        let text = ArrayFormatter::try_new(&array, &options).unwrap().value(row).to_string();
        format!("{key}: {}", text.trim_end_matches(".0"))
    };
    (0..batch.rows()).map(|row| batch.keys().map(|key| cell(key, row)).collect()).collect()
}

#[test]
fn blocks_of_any_size_give_the_results_of_the_whole() {
    let pipeline = fitted();
    let whole = results(&pipeline, 0..6);
    assert!(whole[2].contains(&"median: 1.75".into()) && whole[3].contains(&"usual: 007".into()));
    for size in [1, 2, 3] {
        let blocks = (0..6).step_by(size).map(|first| results(&pipeline, first..first + size));
        assert_eq!(blocks.flatten().collect::<Vec<_>>(), whole, "blocks of {size}");
    }
}

#[test]
fn filters_change_no_other_row_and_may_leave_none() {
    let (plain, whole) = (fitted(), results(&fitted(), 0..6));
    let filtered = |filters: &str| {
        let ops =
            parsed(filters).unwrap().ops().iter().chain(plain.ops()).cloned().collect::<Vec<_>>();
        results(&Pipeline::new(ops).unwrap(), 0..6)
    };
    let two = r#"{ op = "filter", inputs = "id", min = 1 }, { op = "filter", inputs = "n", present = true }"#;
    assert_eq!(filtered(two), [1, 4, 5].map(|row| whole[row].clone()));
    assert!(filtered(r#"{ op = "filter", inputs = "id", min = 9 }"#).is_empty());
}

/// Stored models hold the buckets that training saw, and seeds promise repeatable fits.
#[test]
fn hashes_and_draws_stay_as_they_are() {
    let ops = r#"{ op = "hash", inputs = ["n", "code", "day", "tags"], buckets = 1000 },
                 { op = "noise", inputs = "id", scale = 1, seed = 5 }"#;
    assert_eq!(
        results(&parsed(ops).unwrap(), 0..1)[0],
        ["id: -0.5349523361519481", "n: 379", "code: 237", "day: 474", "tags: 868"]
    );
}
