//! A schema from one source reads the same data from another.

use sapwood_table::arrow_array::*;

use crate::*;

fn declared(table: &Table<'_>) -> Schema {
    let roles = Roles { categorical_positions: vec![0], ..Roles::default() };
    Schema::fit(table, &roles).unwrap().0
}

#[test]
fn ids_match_as_integers_floats_or_text() {
    let forms = [
        arrow(Int32Array::from(vec![Some(10), Some(7), None])),
        arrow(Float32Array::from(vec![10.0, 7.0, f32::NAN])),
        arrow(StringViewArray::from(vec![Some("10"), Some("7"), None])),
        cells(&["10.0", "7.0", "NA"]),
        cells(&["010", "007", "NA"]),
    ];
    for training in &forms[..4] {
        for serving in &forms {
            assert_eq!(
                encode(&declared(training), serving),
                ["#1 #0 _"],
                "{training:?} {serving:?}"
            );
        }
    }
    assert_eq!(encode(&declared(&forms[4]), &forms[0]), ["#1 #0 _"]);
    assert_eq!(
        encode(&declared(&cells(&["0.10", "2.5"])), &arrow(Float32Array::from(vec![0.1]))),
        ["#0"]
    );
}

#[test]
fn strings_in_frames_are_literal() {
    let (schema, values) = fit(&strings(&["NA", "007", "", "7", "1.10", "1.1"]));
    assert_eq!(values, ["#5 #2 #4 #3 #1 #0"]);
    assert_eq!(encode(&schema, &strings(&["07", "unseen"])), ["_ _"]);
    assert_eq!(encode(&schema, &cells(&["NA", "null", " 007 "])), ["#5 _ #2"]);

    let (numbers, _) = fit(&cells(&["1", "NA"]));
    assert_eq!(encode(&numbers, &strings(&["2.5"])), ["2.5"]);
    let error = numbers.encode(&strings(&["1", "NA"])).unwrap_err();
    assert_says(error, "column `x` at row index 1 has \"NA\", which is not a number");
}

#[test]
fn times_match_in_any_unit_zone_or_spelling() {
    let forms = [
        arrow(Date32Array::from(vec![Some(-1), None])),
        arrow(TimestampSecondArray::from(vec![Some(-86_400), None]).with_timezone("Asia/Tokyo")),
        arrow(TimestampNanosecondArray::from(vec![Some(-86_400_000_000_000), None])),
        arrow(StringArray::from(vec![Some("1969-12-31"), None])),
        cells(&["31/12/1969", "NA"]),
    ];
    let (schema, _) = fit(&forms[0]);
    for form in &forms {
        assert_eq!(fit(form), (schema.clone(), vec!["-86400000000 _".into()]));
    }
    assert_says(schema.encode(&arrow(Int64Array::from(vec![5]))).unwrap_err(), "not a date");

    let (fine, values) = fit(&arrow(TimestampNanosecondArray::from(vec![1 << 60, (1 << 60) + 1])));
    assert_eq!(values, ["1152921504606846976 1152921504606846977"]);
    assert_eq!(encode(&fine, &cells(&["9999-12-31"])), [i64::MAX.to_string()]);
}

#[test]
fn an_all_null_column_suits_any_kind() {
    let nulls =
        [arrow(NullArray::new(1)), arrow(Float64Array::from(vec![f64::NAN])), cells(&["NA"])];
    for training in [cells(&["1.5"]), cells(&["a"]), cells(&["2026-01-01"]), cells(&["NA"])] {
        let (schema, _) = fit(&training);
        for serving in &nulls {
            assert_eq!(encode(&schema, serving), ["_"]);
        }
    }
    assert_eq!(encode(&fit(&nulls[0]).0, &strings(&["a"])), ["_"]);
}

#[test]
fn booleans_match_their_text() {
    let forms = [arrow(BooleanArray::from(vec![true, false])), cells(&["TRUE", "FALSE"])];
    for (training, serving) in [(&forms[0], &forms[1]), (&forms[1], &forms[0])] {
        assert_eq!(encode(&fit(training).0, serving), ["1 0"]);
        assert_eq!(encode(&declared(training), serving), ["#1 #0"]);
    }
}
