use ndarray::{Array1, array};
use sapwood_core::SparseValues;
use sapwood_table::Kind;
use sapwood_table::arrow_array::types::{Float32Type, Int8Type, Int64Type};
use sapwood_table::arrow_array::*;

use crate::{Scalar, *};

#[test]
fn a_matrix_is_borrowed_and_matched_by_count() {
    let matrix = array![[1.0_f32, 2.0], [3.0, 4.0]];
    let table = Table::from(matrix.view());
    let (schema, values) = fit(&table);
    assert_eq!(values, ["1 3", "2 4"]);
    let features = schema.encode(&table).unwrap();
    assert!(
        matches!(&features.columns()[1], Column::F32(view) if std::ptr::eq(&view[1], &matrix[[1, 1]]))
    );
    let narrow = array![[1.0]];
    assert_says(schema.encode(&Table::from(narrow.view())).unwrap_err(), "has 1 features");
}

#[test]
fn arrow_types_need_no_declaration() {
    let decimals = Decimal128Array::from(vec![Some(110), None]).with_precision_and_scale(9, 2);
    assert_eq!(fit(&arrow(decimals.unwrap())).1, ["1.1 _"]);
    assert_eq!(fit(&arrow(UInt64Array::from(vec![(1 << 53) + 1]))).1, ["9007199254740993"]);
    assert_eq!(fit(&arrow(UInt64Array::from(vec![1 << 63]))).1, ["9223372036854776000"]);
    assert_eq!(fit(&arrow(DurationMillisecondArray::from(vec![2]))).1, ["2000"]);
    assert_eq!(fit(&arrow(BinaryArray::from_vec(vec![b"b", b"a"]))).1, ["#1 #0"]);
    let chunks: [ArrayRef; 2] = [
        Arc::new(Float64Array::from(vec![Some(9.0), Some(0.5), None]).slice(1, 2)),
        Arc::new(Float64Array::from(vec![2.0])),
    ];
    assert_eq!(fit(&column(RawColumn::Arrow(chunks.into()))).1, ["0.5 _ 2"]);
}

#[test]
fn unused_entries_and_weightless_rows_give_no_levels() {
    let words = Arc::new(StringArray::from(vec!["unused", "z", "light", "a"]));
    let keys = Int8Array::from(vec![Some(1), Some(2), None, Some(3)]);
    let coded = RawColumn::Coded {
        has_own_codes: true,
        codes: Array1::from(vec![1, 2, -1, 3]).into(),
        categories: RawColumn::Arrow(vec![words.clone()]).into(),
    };
    for table in [arrow(DictionaryArray::<Int8Type>::new(keys, words)), column(coded)] {
        let roles = Roles { weights: Some(&[1.0, 0.0, 1.0, 2.0]), ..Roles::default() };
        let (schema, features) = Schema::fit(&table, &roles).unwrap();
        assert_eq!(schema, fit(&strings(&["a", "z"])).0);
        assert_eq!(shown(&features), ["#1 _ _ #0"]);
    }
}

#[test]
fn long_columns_tell_every_short_text_apart() {
    // Texts of each length that differ in one byte, wherever that is.
    let spell = |length, at| (0..length).map(|byte| if byte == at { 'b' } else { 'a' }).collect();
    let mut texts: Vec<String> =
        (0..20).flat_map(|length| (0..=length).map(move |at| spell(length, at))).collect();
    texts.sort();
    let rows = texts.iter().cycle().take(3 * texts.len());
    let codes: Vec<_> = (0..3 * texts.len()).map(|row| format!("#{}", row % texts.len())).collect();
    assert_eq!(
        fit(&arrow(LargeStringArray::from_iter_values(rows.collect::<Vec<_>>()))).1,
        [codes.join(" ")]
    );
}

#[test]
fn mixed_scalars_are_numbers_or_name_the_stray() {
    let mut scalars = vec![Scalar::Integer(1), Scalar::Float(2.5), Scalar::Missing];
    assert_eq!(fit(&column(RawColumn::Scalars(scalars.clone()))).1, ["1 2.5 _"]);
    scalars.push(Scalar::Text("oops".into()));
    assert_says(fit_error(&column(RawColumn::Scalars(scalars))), "at row index 3 has \"oops\"");
}

#[test]
fn lists_are_tags_or_vectors() {
    let rows =
        [Some(vec![Some(99)]), Some(vec![Some(30), Some(4), Some(30)]), None, Some(vec![Some(4)])];
    let (schema, values) =
        fit(&arrow(ListArray::from_iter_primitive::<Int64Type, _, _>(rows).slice(1, 3)));
    assert_eq!(values, ["[0, 1] [] [0]"]);
    let tags = Scalar::List(vec![Scalar::Text("30".into()), Scalar::Text("new".into())]);
    assert_eq!(encode(&schema, &column(RawColumn::Scalars(vec![tags]))), ["[1]"]);
    assert_says(schema.encode(&strings(&["30"])).unwrap_err(), "not a list");

    let rows = [None, Some([Some(1.0), Some(2.0)]), Some([Some(3.0), Some(4.0)])];
    let vectors = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(rows, 2);
    let (schema, values) = fit(&arrow(vectors.clone()));
    assert_eq!(
        (&schema.fields[0].kind, &*schema.feature_name(1)),
        (&Kind::Vector { width: 2 }, "x[1]")
    );
    assert_eq!(values, ["_ 1 3", "_ 2 4"]);
    assert_eq!(encode(&schema, &arrow(vectors.slice(1, 2))), ["1 3", "2 4"]);
    let short = column(RawColumn::Scalars(vec![Scalar::List(vec![Scalar::Float(1.0)])]));
    assert_says(schema.encode(&short).unwrap_err(), "a list of 1 numbers, not 2");
}

pub fn entries(table: &Table<'_>) -> Vec<Vec<(usize, f64)>> {
    (0..table.rows()).map(|row| table.sparse().unwrap().row(row).collect()).collect()
}

#[test]
fn sparse_indices_are_sorted_and_repeats_summed() {
    let values = || SparseValues::F64(vec![1.0, 2.0, 3.0, 4.0].into());
    let by_row = Table::from_csr((2, 3), &[0, 3, 4], &[2, 0, 2, 1], values()).unwrap();
    assert_eq!(entries(&by_row), [vec![(0, 2.0), (2, 4.0)], vec![(1, 4.0)]]);
    let by_column = Table::from_csc((3, 2), &[0_i64, 3, 4], &[2, 0, 2, 0], values()).unwrap();
    assert_eq!(entries(&by_column), [vec![(0, 2.0), (1, 4.0)], vec![], vec![(0, 4.0)]]);
    assert_says(
        Table::from_csr((2, 3), &[0, 3, 4], &[2, -1, 2, 1], values()).unwrap_err(),
        "outside",
    );
    assert_says(Table::from_csc((2, 2), &[0, 5, 4], &[0; 4], values()).unwrap_err(), "offsets");
}
