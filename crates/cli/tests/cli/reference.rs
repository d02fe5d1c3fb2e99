//! Keeps `docs/parameters.md` equal to the declarations.

use std::{env, fs};

use sapwood::Params;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/parameters.md");

const OPENING: &str = "\
# Parameters

<!-- Generated from crates/boost/src/params: UPDATE_DOCS=1 cargo test -p sapwood-cli reference -->

A parameter has one name in Python, Rust and TOML. Its flag has hyphens: `--max-depth 6`.

A value that you set is never overridden. With `n_estimators` set, the others take the defaults
below. Without it, unset parameters may be chosen from the data; `sapwood inspect` lists the choices.

| Parameter | Default | Values | Meaning |
|---|---|---|---|
";

#[test]
fn the_reference_page_is_current() {
    let rows = Params::DECLARATIONS.iter().map(|declared| {
        let default =
            declared.default().map_or_else(|| "unset".into(), |value| format!("`{value}`"));
        format!(
            "| `{}` | {default} | {} | {} |\n",
            declared.name,
            declared.accepts(),
            declared.description()
        )
    });
    let page = OPENING.to_owned() + &rows.collect::<String>();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    let current = fs::read_to_string(PAGE).unwrap().lines().eq(page.lines());
    assert!(current, "run `UPDATE_DOCS=1 cargo test -p sapwood-cli reference`");
}
