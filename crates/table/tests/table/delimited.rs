use std::io::Write;

use sapwood_core::threads::Threads;

use crate::*;

const CLEAN: &str = "name,size,count\ncafé crème,1.5,10\n\"b, c\",2.25,20\nd,,30\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn untidy_files_equal_the_clean_one() {
    let clean = fit(&read(CLEAN));
    assert_eq!(clean.1, ["#1 #0 #2", "1.5 2.25 _", "10 20 30"]);
    assert_eq!(read(CLEAN.replace("d,,30", ",,")).empty_rows(), 1);
    let (head, tail) = CLEAN.split_at(16);
    let forms: [Vec<u8>; 16] = [
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', ",,\n").into(),
        CLEAN.replace('\n', "\n\n,,\n").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace("é ", "e\u{301}\u{a0}").into(),
        format!("\u{feff}{CLEAN}").into(),
        format!("Sales report\n\n{CLEAN}").into(),
        format!("Sales report,,\n,,\n{CLEAN}").into(),
        "name;size;count\ncafé crème;1,5;10\nb, c;2,25;20\nd;NA;30\n".into(),
        "name \t size\tcount\ncafé crème\t 1.5\t10 \n b, c\t2.25\t20\nd\t?\t30\n".into(),
        ",name,size,count\n0,café crème,1.5,10\n1,\"b, c\",2.25,20\n2,d,,30\n".into(),
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
        [gzip(head), gzip(tail)].concat(),
        zstd::encode_all(CLEAN.as_bytes(), 0).unwrap(),
    ];
    for form in forms {
        assert_eq!(fit(&read(&form)), clean, "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn headers_match_whatever_their_case_order_and_spacing() {
    let (schema, _) = fit(&read("unit_price,count\n1,2\n"));
    assert_eq!(encode(&schema, &read("extra,COUNT, Unit Price\nx,4,3\n")), ["3", "4"]);
    assert_says(schema.encode(&read("count,z\n1,2\n")).unwrap_err(), "no column `unit_price`");
    assert_says(fit_error(&read("a,a\n1,2\n")), "more than one column is named `a`");

    let (schema, _) = fit(&read("a,A\n1,2\n"));
    assert_says(schema.encode(&read("a,b\n1,2\n")).unwrap_err(), "no column `A`");
}

#[test]
fn a_file_without_a_header_loses_no_row() {
    let (schema, values) = fit(&read("1.5,7\n2.5,8\n"));
    assert_eq!(schema.feature_name(1), "x1");
    assert_eq!(values, ["1.5 2.5", "7 8"]);
    assert_eq!(fit(&read("0,1\n2.5,8\n")).1, ["2.5", "8"]);
}

#[test]
fn broken_files_are_refused_with_their_line() {
    assert_says(
        read_error("a,b\n1,2\n\n3\n4,5\n"),
        "line 4: the header has 2 cells, but this row has 1",
    );
    assert_says(
        read_error("a,b\r\n1,2\r\n3,4,5\r\n6,7\r\n"),
        "line 3: the header has 2 cells, but this row has 3",
    );
    assert_says(read_error("a,b\n1,\"2\n3,4\n"), "line 2: a cell opens a quote");
    assert_says(read_error("a,b\n1,\"x\n2,y\n3,\"z\n"), "line 2: a cell opens a quote");
    let totals = "a,b\nx,1\ny,2\nz,3\nTotal,6\n\n";
    assert_says(read_error(totals), "line 5: the last row holds totals");
    assert_eq!(read(totals.replace("y,", "Total,")).rows(), 4);
    let late = format!("a,b,\n{}1,2,note\n", format!("1,{:1000},\n", 2).repeat(600));
    assert_says(
        read_error(late),
        "line 602: \"note\" is in a column that the header does not name",
    );
    assert_says(read_error(""), "is empty");
    assert_says(read_error(b"PK\x03\x04\0\0"), "not an .xlsx workbook");
    assert_says(read_error(b"\x7fELF\0\0"), "not a CSV");
    for archive in [gzip(CLEAN), zstd::encode_all(CLEAN.as_bytes(), 0).unwrap()] {
        for length in 4..archive.len() {
            assert_says(read_error(&archive[..length]), "cut off");
        }
    }
}

#[test]
fn blocks_respect_quoted_line_breaks_and_count_lines() {
    let rows = 40_000;
    let row = |row| format!("{row},\"one\n\"\"two\"\",\nthree\",5\" nail\r\n");
    let text = format!("n,note,size\r\n{}", (0..rows).map(row).collect::<String>());
    let table = Threads::Exactly(2).install(|| read(&text));
    let numbers = table.column("n").unwrap().numbers().unwrap();
    assert!(numbers.iter().copied().eq((0..rows).map(f64::from)));
    let error = fit_error(&read(text + "oops,a,b\n"));
    assert_says(error, "line 120002: column `n` has \"oops\", which is not a number");
}

/// Whatever is done to a file, reading it gives a table or an error, never a panic.
#[test]
fn damaged_files_never_panic() {
    let samples = [CLEAN, "1 qid:3 1:0.5 7:2 # a\n0 2:1\n", "t;n\n1.2.2026 3:04 PM;(1.234,5 €)\n"];
    let (mut draw, mut tables) = (draws(), 0);
    for _ in 0..600 {
        let mut letters: Vec<char> = samples[draw(3)].chars().collect();
        for _ in 0..4 {
            let at = draw(letters.len());
            letters[at] = "\",;:.\n\r -/9é€\u{feff}".chars().nth(draw(14)).unwrap();
        }
        if let Ok(table) = try_read(String::from_iter(letters), &ReadOptions::default())
            && let Ok((schema, features)) = Schema::fit(&table, &Roles::default())
        {
            assert_eq!(shown(&features), encode(&schema, &table));
            tables += 1;
        }
    }
    assert!(tables > 30);
}
