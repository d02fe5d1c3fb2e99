use ndarray::{Array2, array};
use sapwood_core::{Calibration, Error, Labels};

/// From rows that miss a prediction of zero by 1, 2, 3 and so on.
fn calibration(rows: u32) -> Calibration {
    let targets: Vec<f64> =
        (1..=rows).rev().map(|it| f64::from(it) * (-1f64).powi(it as i32)).collect();
    Calibration::new(Array2::zeros((rows as usize, 1)).view(), &Labels::new(targets))
}

#[test]
fn the_margin_has_the_conformal_rank_even_once_thinned() {
    for rows in [19, 100, 1999, 2000, 54_321] {
        for percent in [1, 50, 90, 95] {
            let found =
                calibration(rows).intervals(array![[0.0]].view(), f64::from(percent) / 100.0);
            let [low, high] = found.unwrap()[0];
            let rank = f64::from((percent * (rows + 1)).div_ceil(100));
            assert!(
                low == -high && (rank..=rank + f64::from(rows / 2000)).contains(&high),
                "{rows}"
            );
        }
    }
}

#[test]
fn a_coverage_that_the_rows_cannot_promise_is_refused() {
    for coverage in [0.0, 0.96, 1.0, f64::NAN] {
        let found = calibration(19).intervals(array![[0.0]].view(), coverage);
        assert!(matches!(found, Err(Error::Parameter { name, .. }) if name == "coverage"));
    }
}

#[test]
fn quantiles_that_are_too_wide_shrink_without_crossing() {
    let calibration = Calibration::new(array![[-5.0, 0.0, 5.0]].view(), &Labels::new(vec![1.0]));
    let found = calibration.intervals(array![[0.0, 1.0, 10.0], [0.0, 1.0, 2.0]].view(), 0.5);
    assert_eq!(found, Ok(vec![[4.0, 6.0], [1.0, 1.0]]));
}
