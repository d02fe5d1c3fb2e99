use sapwood_table::{DateOrder, DecimalMark, Kind, TimeUnit};

use crate::*;

fn values(texts: &[&str]) -> String {
    fit(&cells(texts)).1.remove(0)
}

#[test]
fn numbers_as_people_write_them() {
    assert_eq!(values(&["1,234.5", "2,000", "-3", "1e3", "N/A", "-"]), "1234.5 2000 -3 1000 _ _");
    assert_eq!(values(&["1.234", "1.234.567", "0,5"]), "1234 1234567 0.5");
    assert_eq!(
        values(&["$1,200.50", "(30)", "6-", "12.5%", "\u{2212}4", "1 000"]),
        "1200.5 -30 -6 0.125 -4 1000"
    );
    assert_eq!(values(&["9007199254740993", "NA"]), "9007199254740993 _");
    assert_eq!(values(&["TRUE", "false", "True"]), "1 0 1");
}

#[test]
fn ambiguous_numbers_need_evidence_or_an_option() {
    let text = "x,y\n\"1,234\",1\n5,2\n";
    assert_says(fit_error(&read(text)), "line 2: column `x` has \"1,234\"");
    assert_says(fit_error(&read("x;y\n1.234;1\n5;2\n")), "--decimal");
    for (mark, expected) in [(DecimalMark::Point, "1234 5"), (DecimalMark::Comma, "1.234 5")] {
        let options = ReadOptions { decimal: Some(mark), ..Default::default() };
        assert_eq!(fit(&try_read(text, &options).unwrap()).1[0], expected);
    }
    assert_eq!(fit(&read("x;y\n1.234;0,5\n5;2\n")).1[0], "1234 5");
    assert_eq!(fit(&read("x,y\n1.234,1\n5,2\n")).1[0], "1.234 5");
}

#[test]
fn dates_as_people_write_them() {
    let midnight = "1776902400000000";
    for date in [
        "2026-04-23",
        "2026/4/23",
        "23/04/2026",
        "4/23/26",
        "23.04.2026",
        "Apr 23, 2026",
        "23-Apr-26",
    ] {
        assert_eq!(values(&[date]), midnight, "{date}");
    }
    for time in ["2026-04-23T02:30:00+02:30", "2026-04-22 19:00:00.000-0500", "4/23/2026 12:00 AM"]
    {
        assert_eq!(values(&[time]), midnight, "{time}");
    }
    assert_eq!(values(&["9999-12-31", "NA"]), "253402214400000000 _");
    assert_eq!(values(&["1970-01-01 00:00:00.000000001Z"]), "1");
    assert_eq!(values(&["0:01", "1 days 00:00:00"]), "60000000 86400000000");
    assert_eq!(values(&["1.2.10", "1.3.11"]), "#0 #1");
}

#[test]
fn ambiguous_dates_need_evidence_or_an_option() {
    let text = "x,y\n02/01/1970,1\n";
    assert_says(fit_error(&read(text)), "--date-order");
    for (order, days) in [(DateOrder::DayFirst, 1_i64), (DateOrder::MonthFirst, 31)] {
        let options = ReadOptions { date_order: Some(order), ..Default::default() };
        let (schema, values) = fit(&try_read(text, &options).unwrap());
        assert_eq!(schema.fields[0].kind, Kind::Time(TimeUnit::Microsecond));
        assert_eq!(values[0], (days * 86_400_000_000).to_string());
    }
    assert_eq!(values(&["02/01/1970", "13/01/1970"]), "86400000000 1036800000000");
}

#[test]
fn a_column_may_turn_to_decimals_or_words_far_down() {
    let far_down =
        |last: &str| read(format!("x,y\n{}{last},1\n", format!("7,{:1000}\n", 1).repeat(600)));
    assert!(fit(&far_down("0.5")).1[0].ends_with("7 7 0.5"));
    assert!(fit(&far_down("007")).1[0].ends_with("#1 #1 #0"));
    assert_says(fit_error(&far_down("seven")), "line 602: column `x` has \"seven\"");
}

#[test]
fn a_stray_word_is_an_error_but_codes_are_levels() {
    assert_says(fit_error(&cells(&["oops", "1.5", "2"])), "line 2: column `x` has \"oops\"");
    assert_says(fit_error(&cells(&["2026-01-01", "2026-01-02", "soon"])), "line 4");
    assert_eq!(values(&["250", "250.1", "V1", "V2", "V3", "E4", "E5"]), "#0 #1 #4 #5 #6 #2 #3");
    assert_eq!(values(&["007", "7", "12"]), "#0 #1 #2");

    let table = cells(&["10", "2", "4+"]);
    let roles = Roles { categorical_names: vec!["x"], ..Roles::default() };
    assert_eq!(shown(&Schema::fit(&table, &roles).unwrap().1), ["#1 #0 #2"]);
}
