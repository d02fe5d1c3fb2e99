//! Blocks of any size give what the whole table does.

use std::fs;

use sapwood_core::Cancel;
use sapwood_core::threads::Threads;
use sapwood_table::arrow_array::types::{Float64Type, Int8Type};
use sapwood_table::arrow_array::*;
use sapwood_table::{
    Error, Finished, Fitted, GroupSurvey, Portable, Source, Survey, SurveyPlan, TargetSurvey,
};

use crate::frames::entries;
use crate::{Scalar, *};

fn sent<T: Portable>(value: T) -> T {
    T::from_bytes(&value.to_bytes()).unwrap()
}

/// Merges neighbours pairwise, as a cluster would, with every summary sent as bytes.
fn merged<T: Portable>(mut all: Vec<T>, merge: &impl Fn(&mut T, T)) -> T {
    if all.len() == 1 {
        return sent(all.remove(0));
    }
    let later = merged(all.split_off(all.len() / 2), merge);
    let mut first = merged(all, merge);
    merge(&mut first, later);
    sent(first)
}

fn surveyed(blocks: &[Table<'_>], roles: &Roles<'_>) -> Result<Fitted> {
    let mut plan = SurveyPlan::default();
    for _ in 0..3 {
        let survey = |block: &Table<'_>| {
            let weights = roles.weights.map(|all| &all[block.first_row()..][..block.rows()]);
            Survey::new(block, &Roles { weights, ..roles.clone() }, &plan)
        };
        let surveys = blocks.iter().map(survey).collect::<Result<_>>()?;
        match merged(surveys, &|all, later| all.merge(later).unwrap()).finish()? {
            Finished::Done(fitted) => return Ok(sent(fitted)),
            Finished::Again(next) => plan = sent(next),
        }
    }
    panic!("three passes did not settle the schema")
}

/// Checks the schema or the error, the values and the storage of each feature.
#[track_caller]
fn assert_fits_alike(whole: &Table<'_>, blocks: &[Table<'_>], roles: &Roles<'_>) {
    let ((schema, features), fitted) = match (Schema::fit(whole, roles), surveyed(blocks, roles)) {
        (Ok(whole), Ok(fitted)) => (whole, fitted),
        (whole, fitted) => {
            let message = |error: Error| error.to_string();
            return assert_eq!(whole.err().map(message), fitted.err().map(message));
        }
    };
    assert_eq!(fitted.schema, schema);
    let mut values = vec![Vec::new(); features.columns().len()];
    for block in blocks.iter().filter(|block| block.rows() > 0) {
        let encoded = fitted.encode(block).unwrap();
        assert_eq!(encoded.count(), features.count());
        for (part, whole) in encoded.columns().iter().zip(features.columns()) {
            assert_eq!(std::mem::discriminant(part), std::mem::discriminant(whole));
        }
        values.iter_mut().zip(shown(&encoded)).for_each(|(all, part)| all.push(part));
    }
    assert_eq!(values.iter().map(|parts| parts.join(" ")).collect::<Vec<_>>(), shown(&features));
}

/// Checks the column `x` as a target, as groups and as times.
#[track_caller]
fn assert_labels_alike(whole: &Table<'_>, blocks: &[Table<'_>]) {
    let (x, parts) = (whole.column("x").unwrap(), blocks.iter().map(|it| it.column("x").unwrap()));
    let surveys = parts.clone().map(|part| TargetSurvey::new(part, None).unwrap());
    let target = merged(surveys.collect(), &TargetSurvey::merge);
    assert_eq!(format!("{:?}", target.kind()), format!("{:?}", x.target_kind(None)));
    let classes = target.classes().and_then(|classes| {
        let positions = parts.clone().map(|part| part.encode_classes(&classes, None));
        Ok((classes.clone(), positions.collect::<Result<Vec<_>>>()?.concat()))
    });
    assert_eq!(format!("{classes:?}"), format!("{:?}", x.fit_classes(None)));

    let surveys = parts.clone().map(|part| GroupSurvey::new(part, None).unwrap());
    let groups = sent(merged(surveys.collect(), &GroupSurvey::merge).finish());
    let codes: Result<Vec<_>> = parts.clone().map(|it| it.encode_groups(&groups, None)).collect();
    assert_eq!(format!("{:?}", codes.map(|it| it.concat())), format!("{:?}", x.group_codes(None)));
    if let Ok(times) = x.times() {
        let in_parts: Vec<_> = parts.flat_map(|part| part.times().unwrap()).collect();
        assert_eq!(format!("{in_parts:?}"), format!("{times:?}"));
    }
}

fn blocks(source: &Source, bytes: usize) -> Result<Vec<Table<'static>>> {
    source.clone().with_block_bytes(bytes).blocks().collect()
}

fn source(folder: &tempfile::TempDir, content: impl AsRef<[u8]>) -> Source {
    let path = folder.path().join("data");
    fs::write(&path, content).unwrap();
    Source::open(path, &ReadOptions::default()).unwrap()
}

#[test]
fn random_columns_of_text_fit_alike_in_any_blocks() {
    let families: [&[&str]; 12] = [
        &["1", "2", "30", "-4"],
        &["0.5", "2.25", "7.0", "inf"],
        &["1.234", "12.500"],
        &["0,5", "1,25"],
        &["007", "7"],
        &["", "NA", "?", "None"],
        &["a", "b", "V1", "V2", "V3", "V4", " a"],
        &["true", "FALSE"],
        &["03/04/2026", "05/06/2026"],
        &["23/04/2026", "2026-01-01 00:00:00.000000001"],
        &["9999-12-31", "2026-01-01"],
        &["10:30", "1 days"],
    ];
    let (folder, mut draw) = (tempfile::tempdir().unwrap(), draws());
    for _ in 0..250 {
        let mut text = "x,y\n".to_owned();
        let usual = draw(families.len());
        for _ in 0..1 + draw(4) {
            let family = families[if draw(2) == 0 { usual } else { draw(families.len()) }];
            for _ in 0..1 + draw(6) {
                text += &format!("\"{}\",1\n", family[draw(family.len())]);
            }
        }
        let source = source(&folder, &text);
        let (whole, blocks) = (source.read().unwrap(), blocks(&source, 1 + draw(40)).unwrap());
        let weights: Vec<f64> = (0..whole.rows()).map(|_| draw(3) as f64).collect();
        let roles = Roles { weights: Some(&weights), ..Roles::default() };
        assert_fits_alike(&whole, &blocks, &roles);
        assert_fits_alike(&whole, &blocks, &Roles { categorical_names: vec!["x"], ..roles });
        assert_fits_alike(&whole, &blocks, &Roles::default());
        assert_labels_alike(&whole, &blocks);
    }
}

#[test]
fn partitions_of_drifting_types_fit_as_their_chunks_do() {
    let coded = |words: &[&str]| DictionaryArray::<Int8Type>::from_iter(words.iter().copied());
    let chunks: [ArrayRef; 12] = [
        Arc::new(Int64Array::from(vec![Some(3), None, Some(1 << 60)])),
        Arc::new(Float32Array::from(vec![0.1, 2.0])),
        Arc::new(Float64Array::from(vec![2.0, f64::INFINITY])),
        Arc::new(BooleanArray::from(vec![true])),
        Arc::new(NullArray::new(2)),
        Arc::new(Float64Array::from(vec![None, None])),
        Arc::new(StringArray::from(vec!["b", "a", "3"])),
        Arc::new(StringArray::from(vec!["12", "3"])),
        Arc::new(StringArray::from(vec!["2026-01-01"])),
        Arc::new(TimestampNanosecondArray::from(vec![5])),
        Arc::new(coded(&["z", "a", "z"])),
        Arc::new(coded(&["2026-01-02"])),
    ];
    for (first, second) in chunks.iter().flat_map(|it| chunks.iter().map(move |next| (it, next))) {
        let whole = column(RawColumn::Arrow(vec![first.clone(), second.clone()]));
        let empty = || arrow(coded(&[]));
        let second = arrow(second.clone()).with_first_row(first.len());
        let blocks = [empty(), arrow(first.clone()), empty(), second];
        assert_fits_alike(&whole, &blocks, &Roles::default());
        assert_labels_alike(&whole, &blocks);
    }
}

#[test]
fn lists_are_settled_by_all_the_blocks() {
    let list = |items: &[Scalar<'static>]| Scalar::List(items.into());
    let (whole_numbers, words) = ([1, 2].map(Scalar::Integer), [Scalar::Text("a".into())]);
    let floats = [Scalar::Float(0.5), Scalar::Missing];
    for rows in [
        [list(&whole_numbers), Scalar::Missing, list(&floats)],
        [list(&[]), list(&words), list(&floats)],
        [Scalar::Missing, list(&whole_numbers[..1]), list(&whole_numbers)],
    ] {
        let blocks = rows.clone().map(|row| column(RawColumn::Scalars(vec![row])));
        assert_fits_alike(&column(RawColumn::Scalars(rows.into())), &blocks, &Roles::default());
    }
    let vectors = ListArray::from_iter_primitive::<Float64Type, _, _>([Some([Some(1.0)])]);
    let error = surveyed(&[arrow(vectors), strings(&["a"])], &Roles::default()).unwrap_err();
    assert_says(error, "column `x` has lists in some rows");
}

#[test]
fn what_settles_a_spelling_or_an_encoding_may_come_far_down() {
    let folder = tempfile::tempdir().unwrap();
    let text =
        format!("d;n;w\n{}13/01/1970;0,5;café crème\n", "02/01/1970;1.234;a\n".repeat(40_000));
    let source = source(&folder, encoding_rs::WINDOWS_1252.encode(&text).0);
    Threads::Exactly(2).install(|| {
        let schema = fit(&read("d,n,w\n1970-01-01,1,café crème\n")).0;
        let blocks = blocks(&source, 100_000).unwrap();
        assert!(blocks.len() > 5 && blocks.iter().all(|block| block.rows() < 6_000));
        assert!(encode(&schema, &blocks[0])[0].starts_with("86400000000 "));
        assert!(encode(&schema, &blocks[0])[1].starts_with("1234 "));
        assert!(encode(&schema, &blocks[blocks.len() - 1])[2].ends_with(" #0"));
    });
}

#[test]
fn every_format_comes_in_blocks_that_know_their_place() {
    let folder = tempfile::tempdir().unwrap();
    let text =
        format!("x,y\n{}", (0..100).map(|row| format!("{row},\"a\n\"\n")).collect::<String>());
    let pairs = |row| format!("{row} {row}:1\n");
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let parquet = folder.path().join("a.parquet");
    read(&text).write(&parquet).unwrap();
    for (content, place) in [
        (text.clone().into_bytes(), "line 200"),
        (zstd::encode_all(&utf16[..], 0).unwrap(), "line 200"),
        (fs::read(&parquet).unwrap(), "row 100"),
        (zstd::encode_all(&fs::read(&parquet).unwrap()[..], 0).unwrap(), "row 100"),
        ((0..100).map(pairs).collect::<String>().into_bytes(), "line 100"),
    ] {
        let source = source(&folder, content);
        let (whole, blocks) = (source.read().unwrap(), blocks(&source, 100).unwrap());
        let last = &blocks[blocks.len() - 1];
        assert!(blocks.len() > 5 && last.first_row() + last.rows() == 100);
        assert_says(last.columns().next().unwrap().error(Some(last.rows() - 1), ""), place);
        assert_fits_alike(&whole, &blocks, &Roles::default());
        if whole.sparse().is_some() {
            assert_eq!(blocks.iter().flat_map(entries).collect::<Vec<_>>(), entries(&whole));
        }
    }
}

#[test]
fn query_files_span_blocks() {
    let folder = tempfile::tempdir().unwrap();
    let (source, sizes) = (source(&folder, "1 1:1\n".repeat(6)), folder.path().join("data.query"));
    let queries = |source: &Source| -> Result<Vec<f64>> {
        let numbers = |block: &Table<'_>| block.column("qid").unwrap().numbers().unwrap().to_vec();
        Ok(blocks(source, 8)?.iter().flat_map(numbers).collect())
    };
    fs::write(&sizes, "3\n0\n2\n1\n").unwrap();
    assert_eq!(queries(&source).unwrap(), [0.0, 0.0, 0.0, 2.0, 2.0, 3.0]);
    let other = folder.path().join("other");
    fs::write(&other, "5\n1\n").unwrap();
    assert_eq!(queries(&source.clone().with_query_file(other).unwrap()).unwrap()[4..], [0.0, 1.0]);
    fs::write(&sizes, "3\n4\n").unwrap();
    assert_says(queries(&source).unwrap_err(), "7 rows in all, but the data has 6");
}

#[test]
fn a_pass_ends_when_it_is_cancelled_or_the_file_has_changed() {
    let (folder, cancel) = (tempfile::tempdir().unwrap(), Cancel::default());
    let data = source(&folder, "x\n1\n2\n3\n").with_block_bytes(1);
    let mut pass = data.clone().with_cancel(cancel.clone()).blocks();
    assert_eq!(pass.next().unwrap().unwrap().rows(), 1);
    cancel.request();
    assert!(matches!(pass.next(), Some(Err(Error::Cancelled))) && pass.next().is_none());
    assert_eq!(blocks(&source(&folder, "x,y\n"), 1).unwrap()[0].width(), 2);
    assert_says(data.read().unwrap_err(), "the file changed");
}
