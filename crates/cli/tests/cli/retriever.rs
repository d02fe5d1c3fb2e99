use crate::Folder;

/// With `log.csv`, in which each user takes five of the items `p0` to `p39` in a row.
fn with_log() -> Folder {
    let folder = Folder::new();
    let event = |row: usize| {
        format!("u{},p{},2026-03-0{}\n", row / 5, (row / 5 + row % 5) % 40, 1 + row % 5)
    };
    folder.write("log.csv", &format!("who,sku,time\n{}", (0..600).map(event).collect::<String>()));
    folder
}

/// With `tree.pb`, which has the items 1 to 5 at the codes 14, 13, 11, 9 and 7.
fn with_tree() -> Folder {
    let folder = Folder::new();
    folder.write("items.csv", "item,kind\n1,1\n2,1\n3,2\n4,2\n5,3\n");
    let printed = folder.ok("retriever index items.csv --category kind -o tree.pb");
    assert!(printed.contains("5 items in 12 nodes"), "{printed}");
    folder
}

fn column(csv: &str, at: usize) -> Vec<&str> {
    csv.lines().skip(1).map(|line| line.split(',').nth(at).unwrap()).collect()
}

#[test]
fn from_a_log_to_recommendations() {
    let folder = with_log();
    assert!(
        folder
            .ok("retriever train log.csv --user who --item sku")
            .contains("600 events of 120 users")
    );
    assert_eq!(folder.json("inspect retriever.sapwood")["items"], 40);
    let recommend =
        |rest: &str| folder.ok(&format!("retriever recommend retriever.sapwood {rest}"));
    let all = recommend("log.csv -k 1");
    assert!(all.starts_with("who,rank,sku,score\nu0,1,p5,") && all.lines().count() == 121, "{all}");
    assert_eq!(
        column(&recommend("--history p6,p7 --allow p7,p8,p30,p9 --deny p9"), 1),
        ["p8", "p30"]
    );
    assert!(["p6", "p8"].contains(&column(&recommend("--similar p7 -k 1"), 2)[0]));

    folder.write("new.csv", "sku,like\nfresh,p8\n");
    folder
        .ok("retriever update retriever.sapwood --add new.csv --withdraw p8 -o retriever.sapwood");
    assert_eq!(column(&recommend("--history p6,p7 -k 1"), 1), ["fresh"]);
    assert_eq!(folder.json("retriever index --tree retriever.sapwood -o tree.pb")["items"], 40);

    folder.fails("predict retriever.sapwood data.csv", 1, "is a retriever, not a model of a table");
    folder.fails("retriever evaluate retriever.sapwood log.csv", 2, "trains its own");
    folder.fails("retriever recommend retriever.sapwood log.csv -o log.csv", 2, "is an input");
}

#[test]
fn evaluation_by_last_event_and_by_time() {
    let folder = with_log();
    for split in ["", "--cut 2026-03-04"] {
        let found =
            folder.json(&format!("retriever evaluate log.csv --user who --item sku -k 3 {split}"));
        let recall = |name: &str| found[name]["recall"].as_f64().unwrap();
        assert!(
            found["users"] == 120 && recall("retriever") > 0.9 && recall("popularity") < 0.2,
            "{found}"
        );
    }
}

#[test]
fn a_bad_event_is_named_by_its_line() {
    let folder = Folder::new();
    folder.write("a.csv", "user,item,time\n1,5,1\n1,,2\n");
    folder.fails("retriever train a.csv", 1, "a.csv, line 3: column `item` is missing");
    folder.write("b.csv", "user,item,time\n1,5,2026-01-01\n\n1,6,2026-13-45\n");
    folder.fails("retriever train b.csv", 1, "b.csv, line 4: column `time` has \"2026-13-45\"");
    assert_eq!(folder.read("retriever.sapwood"), None);
}

#[test]
fn a_tree_is_queried_and_changed() {
    let folder = with_tree();
    assert_eq!(
        folder.ok("retriever index --tree tree.pb --path 3"),
        "level,code,id,item\n3,11,3,3\n2,5,11,\n1,2,8,\n0,0,6,\n"
    );
    folder.write("new.csv", "item,like\n50,3\n");
    folder.ok("retriever update tree.pb --add new.csv --withdraw 3 -o next.pb");
    assert_eq!(column(&folder.ok("retriever index --tree next.pb --children 5"), 3), ["50"]);
    folder.write("points.csv", "item,x,y\na,0,0\nb,9,9\nc,1,0\nd,8,9\n");
    let leaves = folder.ok("retriever index points.csv --vectors rest -o k.pb --leaves");
    assert!(
        ["ac", "ca"].iter().any(|pair| column(&leaves, 3).chunks(2).any(|it| it.concat() == *pair))
    );
    folder.fails("retriever index --tree items.csv", 1, "not a Paddle tree file");
}

const SAMPLE: &str =
    "retriever sample tree.pb records.txt --slots history,item,label --negatives 1,2";

#[test]
fn a_record_is_copied_for_each_row() {
    let folder = with_tree();
    folder.write("records.txt", "2 1 5 1 3 1 4\n");
    let text = folder.ok(SAMPLE);
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split(' ').collect()).collect();
    assert!(rows.iter().all(|row| row[..4] == ["2", "1", "5", "1"]), "{text}");
    assert_eq!(rows.iter().map(|row| row[6]).collect::<String>(), "4040040");
    assert_eq!([0, 2, 5, 6].map(|row| rows[row][4]), ["3", "11", "8", "7"]);
    let above = folder.ok(&format!("{SAMPLE} --history-slots history --with-hierarchy"));
    assert!(above.ends_with("2 8 7 1 8 1 4\n2 8 7 1 7 1 0\n"), "{above}");
}

#[test]
fn rows_are_the_same_shuffled_or_through_parquet() {
    let folder = with_tree();
    let record = |at: usize| format!("1 key{at} 2 0.5 {at} 1 {} 1 1\r\n", at % 6);
    folder.write("records.txt", &(0..60).map(record).collect::<String>());
    let sample = |rest: &str| {
        let line = format!(
            "retriever sample tree.pb records.txt --slots key:text,x:float,item,label {rest}"
        );
        let done = folder.command(&line).output().unwrap();
        assert!(
            String::from_utf8_lossy(&done.stderr).contains("skipped 10 records with no target")
        );
        String::from_utf8(done.stdout).unwrap()
    };
    let (plain, shuffled) = (sample("--n-jobs 1"), sample("--shuffle --n-jobs 3"));
    let sorted = |text: &str| {
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        lines.sort();
        lines
    };
    assert!(
        plain.lines().count() == 300 && plain != shuffled && sorted(&plain) == sorted(&shuffled)
    );
    // The positives of the leaves are the records themselves.
    sample("--start-layer 3 --negatives 0 -o records.parquet");
    assert_eq!(folder.ok("retriever sample tree.pb records.parquet"), plain);
}

#[test]
fn a_bad_record_is_named_by_its_line() {
    let folder = with_tree();
    for (record, message) in [
        ("1 1 2 3 4 1 1", "slot `item` has 2 values"),
        ("1 1 1 9 1 1", "slot `item` has 9, which is not in the tree"),
        ("1 1 1 3", "slot `label` is missing"),
        ("1 1 1 3 2 1 1", "slot `label` must hold one number"),
        ("0 1 3 1 1", "slot `history` has the count \"0\""),
        ("1 -1 1 3 1 1", "slot `history` has \"-1\""),
        ("1 1 1 3 1 1 1 1", "the record goes on after its 3 slots"),
    ] {
        folder.write("records.txt", &format!("1 1 1 3 1 1\n\n{record}\n"));
        folder.fails(
            &format!("{SAMPLE} -o rows.txt"),
            1,
            &format!("records.txt, line 3: {message}"),
        );
        assert_eq!(folder.read("rows.txt"), None);
    }
}

#[test]
fn a_cell_that_stands_for_a_lost_id_is_refused() {
    let folder = Folder::new();
    let index = "retriever index log.csv -o tree.pb";
    let write = |prefix: &str, cell: &str| {
        let item = |row: usize| if row == 7 { cell.into() } else { format!("{prefix}{}", row % 4) };
        let event = |row: usize| format!("{},{},{row}\n", row / 5, item(row));
        folder.write(
            "log.csv",
            &format!("user,item,time\n{}", String::from_iter((0..40).map(event))),
        );
    };
    for (prefix, cell) in [("", "inf"), ("", "-Infinity"), ("", "?"), ("", "#REF!"), ("p", "#REF!")]
    {
        write(prefix, cell);
        folder.fails(
            index,
            1,
            &format!("line 9: column `item` has \"{cell}\", where an id belongs"),
        );
    }
    // Among words, as in a table, these are names like any other.
    for (prefix, cell) in [("p", "inf"), ("p", "?"), ("", "guest")] {
        write(prefix, cell);
        assert_eq!(folder.json(index)["items"], 5);
    }
}
