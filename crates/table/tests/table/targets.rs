use ndarray::Array1;
use sapwood_table::{Level, TargetKind};

use crate::*;

fn classes(table: &Table<'_>, weights: Option<&[f64]>) -> Result<(Vec<Level>, Vec<f64>)> {
    let (classes, positions) = table.column("x")?.fit_classes(weights)?;
    assert_eq!(table.column("x")?.encode_classes(&classes, weights)?, positions);
    Ok((classes.to_vec(), positions))
}

#[test]
fn classes_are_ordered_and_keep_their_type() {
    let text = |text: &str| Level::Text(text.into());
    let found = |table| classes(&table, None).unwrap();
    assert_eq!(
        found(cells(&["10", "2", "2.00"])),
        (vec![Level::Integer(2), Level::Integer(10)], vec![1.0, 0.0, 0.0])
    );
    assert_eq!(found(strings(&["2", "10"])), (vec![text("10"), text("2")], vec![1.0, 0.0]));
    assert_eq!(found(cells(&["TRUE", "false"])).0, [Level::Bool(false), Level::Bool(true)]);
    assert_eq!(found(cells(&["None", "Mild"])).0, [text("Mild"), text("None")]);
    let weighted = classes(&cells(&["b", "light", "NA", "a"]), Some(&[1.0, 0.0, 0.0, 1.0]));
    assert_eq!(weighted.unwrap(), (vec![text("a"), text("b")], vec![1.0, 0.0, 0.0, 0.0]));
}

#[test]
fn what_is_no_class_is_refused() {
    assert_says(classes(&cells(&["1", "2.5"]), None).unwrap_err(), "continuous");
    assert_says(classes(&cells(&["a", "NA"]), None).unwrap_err(), "line 3: column `x` is missing");
    let prices = column(RawColumn::Scalars((0..500).map(Scalar::Integer).collect()));
    assert_says(classes(&prices, None).unwrap_err(), "too many for classes");
    let (known, _) = strings(&["a", "b"]).column("x").unwrap().fit_classes(None).unwrap();
    let error = strings(&["b", "c"]).column("x").unwrap().encode_classes(&known, None).unwrap_err();
    assert_says(error, "row index 1 has \"c\", which is not one of the model's classes");
}

#[test]
fn the_task_follows_the_target() {
    let kind = |texts: &[&str]| cells(texts).column("x").unwrap().target_kind(None);
    assert_eq!(kind(&["yes", "no", "maybe"]).unwrap(), TargetKind::Classes { count: 3 });
    assert_eq!(kind(&["0", "1.0"]).unwrap(), TargetKind::Classes { count: 2 });
    assert_eq!(kind(&["1", "2", "3"].repeat(5)).unwrap(), TargetKind::Classes { count: 3 });
    assert_eq!(kind(&["1", "2", "3"]).unwrap(), TargetKind::Numbers);
    assert_eq!(kind(&["10", "20", "30"].repeat(5)).unwrap(), TargetKind::Numbers);
    assert_eq!(kind(&["0.5", "1"]).unwrap(), TargetKind::Numbers);
    assert_says(kind(&["0.5", "1", "oops"]).unwrap_err(), "line 4");
}

#[test]
fn plain_numbers_give_the_classes_that_mixed_values_do() {
    let weights = [1.0, 1.0, 0.0, 1.0];
    for labels in [[1, 0, 1, 0], [1, -1, 7, 1], [62, 3, 900, 3], [63, -2, 0, 63]] {
        let mixed = column(RawColumn::Scalars(labels.map(Scalar::Integer).into()));
        let plain = column(RawColumn::I64(Array1::from_iter(labels).into()));
        for weights in [None, Some(&weights[..])] {
            let [plain, mixed] = [&plain, &mixed].map(|table| {
                let (classes, mut positions) =
                    table.column("x").unwrap().fit_classes(weights).unwrap();
                positions.drain(2..2 + usize::from(weights.is_some()));
                (classes, positions)
            });
            assert_eq!(plain, mixed);
        }
    }
    let floats = |labels: [f64; 2]| column(RawColumn::F64(Array1::from_iter(labels).into()));
    assert_says(classes(&floats([0.0, 0.5]), None).unwrap_err(), "continuous");
    assert_says(classes(&floats([0.0, f64::NAN]), None).unwrap_err(), "is missing");
}

#[test]
fn groups_are_numbered_by_value_and_times_keep_their_order() {
    let codes = |table: Table<'_>| table.column("x")?.group_codes(None);
    assert_eq!(codes(cells(&["10", "9", "10", "b"])).unwrap(), [1, 0, 1, 2]);
    let sorted = column(RawColumn::I64(Array1::from_iter([-5, 3, 3, 80]).into()));
    assert_eq!(codes(sorted).unwrap(), [0, 1, 1, 2]);
    assert_says(codes(cells(&["a", "NA"])).unwrap_err(), "line 3: column `x` is missing");
    let times = cells(&["31/01/2026", "01/02/2026"]).column("x").unwrap().times().unwrap();
    assert!(times[0] < times[1]);
}
