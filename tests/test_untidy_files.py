"""Files as people save them give the predictions of the clean data, in training and in serving."""

import gzip
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import sapwood as sw


def sales():
    """Every column matters to `y`, so that a misread one changes the predictions."""
    draw, rows = np.random.default_rng(3), 120
    frame = pd.DataFrame(
        {
            "city": draw.choice(["Besançon", "Köln, Süd", 'The "Bay"', "Two\nlines"], rows),
            "unit_price": draw.integers(100, 900_000, rows) / 100,
            "count": draw.integers(0, 5_000, rows),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(draw.integers(0, 300, rows), "D"),
            "paid": draw.random(rows) < 0.5,
            "code": draw.choice(["007", "07", "120"], rows),
        }
    )
    frame.loc[::9, "unit_price"] = np.nan
    frame["y"] = sum(frame[name].rank(method="dense", pct=True).fillna(2) for name in frame)
    return frame.round({"y": 2})


CLEAN = sales()


def text(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def spelt(sep=",", **columns):
    changed = {name: CLEAN[name].map(spell, na_action="ignore") for name, spell in columns.items()}
    return text(CLEAN.assign(**changed), sep=sep, decimal="," if sep == ";" else ".")


def with_second_line(line):
    return text().replace("\n", f"\n{line}\n", 1)


def parquet(frame=CLEAN, **options):
    return frame.to_parquet(index=False, **options)


def workbook(frame=CLEAN, **options):
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as writer:
        pd.DataFrame().to_excel(writer, sheet_name="Empty")
        frame.to_excel(writer, sheet_name="Sales", index=False, **options)
        if options:
            writer.sheets["Sales"]["B1"] = "Sales, first quarter"
    return content.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


SWAP_MARKS = str.maketrans(",.", ".,")
FORMS = {
    "clean": text,
    "semicolons and decimal commas": lambda: text(sep=";", decimal=","),
    "tabs": lambda: text(sep="\t"),
    "bars": lambda: text(sep="|"),
    "a line that names the delimiter": lambda: "sep=;\n" + text(sep=";"),
    "spaces before quotes": lambda: text(quoting=1).replace('","', '", "'),
    "thousands": lambda: spelt(unit_price="{:,.2f}".format, count="{:,}".format),
    "thousands by points": lambda: spelt(
        ";",
        unit_price=lambda it: f"{it:,.2f} €".translate(SWAP_MARKS),
        count=lambda it: f"{it:,}".translate(SWAP_MARKS),
    ),
    "a BOM": lambda: text().encode("utf-8-sig"),
    "UTF-16": lambda: text(sep="\t").encode("utf-16"),
    "Windows-1252": lambda: text().encode("cp1252"),
    "CRLF, also within cells": lambda: text().replace("\n", "\r\n"),
    "a title": lambda: 'Sales report\n"Exported on 3 May, 2026"\n\n' + text(),
    "empty rows": lambda: with_second_line("\n,,,,,,") + ",,,,,,\n\n",
    "a row of dashes": lambda: with_second_line("-,-,-,-,-,-,-"),
    "trailing empty columns": lambda: text(CLEAN.assign(a=None, b=None), header=[*CLEAN, "", ""]),
    "row labels": lambda: text(index=True),
    "spaces and case in headers": lambda: text(
        CLEAN.rename(columns=lambda name: f" {name.replace('_', ' ').title()} ")
    ),
    **{
        f"missing as {word}": lambda word=word: text(na_rep=word)
        for word in ("NA", "#N/A", "NULL", "nan", "?", "-", "\\N")
    },
    **{
        f"booleans as {no} and {yes}": lambda no=no, yes=yes: spelt(paid={False: no, True: yes})
        for no, yes in ("01", "NY", "ft", ("FALSE", "TRUE"), ("no", "yes"))
    },
    **{
        f"dates as {form}": lambda form=form: text(date_format=form)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y-%m-%dT%H:%MZ")
    },
    "gzip": lambda: gzip.compress(text().encode()),
    "zstd": lambda: zstd(text().encode()),
    "a workbook": workbook,
    "a workbook with a title and a margin": lambda: workbook(startrow=2, startcol=1),
    **{
        f"Parquet with {name}": lambda name=name: parquet(compression=name, row_group_size=50)
        for name in ("snappy", "gzip", "brotli", "lz4", "zstd")
    },
    "Parquet with dictionaries": lambda: parquet(
        CLEAN.astype({"city": "category", "day": "str"}).astype({"day": "category"})
    ),
    "Parquet with decimals": lambda: parquet(
        CLEAN.assign(
            unit_price=CLEAN.unit_price.map(lambda it: Decimal(f"{it:.2f}"), na_action="ignore")
        )
    ),
    "Parquet with a time zone": lambda: parquet(
        CLEAN.assign(day=CLEAN.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    ),
    "Parquet with Spark's timestamps": lambda: parquet(use_deprecated_int96_timestamps=True),
}


def fit(X):
    return sw.Regressor(n_estimators=12, learning_rate=0.5, max_depth=3, n_jobs=1).fit(X, "y")


@pytest.fixture(scope="module")
def model():
    model = fit(CLEAN)
    assert model.feature_importances_.all()
    return model


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_reads_as_clean(model, path):
    expected, own = model.predict(CLEAN), fit(path)
    for predictions in (model.predict(path), own.predict(path), own.predict(CLEAN)):
        assert_array_equal(predictions, expected)


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_data(model, saved, form):
    assert_reads_as_clean(model, saved(FORMS[form]()))


def test_a_folder_with_markers_and_columns_in_other_orders(model, saved, tmp_path):
    saved(parquet(CLEAN[:50]), "part-0.parquet")
    saved(parquet(CLEAN[50:][CLEAN.columns[::-1]]), "part-1.parquet")
    saved("", "_SUCCESS")
    saved("checksum", ".part-0.parquet.crc")
    assert_reads_as_clean(model, tmp_path)


def test_folder_names_are_columns(model, tmp_path):
    frame = CLEAN.assign(city=CLEAN.city.where(CLEAN.index > 3))
    pq.write_to_dataset(pa.table(frame), tmp_path / "year=2026", ["city", "code"])
    for path in (tmp_path / "year=2026", tmp_path / "year=2026/*/*/*.parquet"):
        assert_array_equal(np.sort(model.predict(path)), np.sort(model.predict(frame)))
        assert set(fit(path).feature_names_in_) == set(model.feature_names_in_)


@pytest.mark.parametrize(
    ("cell", "flag", "options", "plain"),
    [
        ("1,234", "--decimal", {"decimal": "comma"}, 1.234),
        ("03/04/2026", "--date-order", {"date_order": "mdy"}, pd.Timestamp("2026-03-04")),
    ],
)
def test_ambiguity_names_what_settles_it(saved, cell, flag, options, plain):
    path = saved(f'x,y\n"{cell}",1\n,2\n')
    with pytest.raises(sw.DataError, match=rf"line 2: column `x`.*{flag}.*sapwood\.File"):
        fit(path)
    model = fit(sw.File(path, **options))
    read = [model.explain(X).data[0, 0] for X in (sw.File(path, **options), {"x": plain})]
    assert read[0] == read[1]


def test_sheets_and_encodings_can_be_named(model, saved):
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as writer:
        CLEAN[:1].to_excel(writer, sheet_name="Notes")
        CLEAN.to_excel(writer, sheet_name="Sales")
    with pytest.raises(sw.DataError, match="`Notes`, `Sales` all have data"):
        fit(path := saved(content.getvalue()))
    assert_reads_as_clean(model, sw.File(path, sheet="sales"))
    assert_reads_as_clean(model, sw.File(saved(text().encode("mac_roman")), encoding="macintosh"))
    with pytest.raises(sw.ParameterError, match="`decimal` must be point or comma"):
        fit(sw.File(path, decimal="dot"))


def test_a_stray_word_is_reported_from_any_source(saved):
    frame = CLEAN.assign(unit_price=CLEAN.unit_price.astype(object).mask(CLEAN.index == 40, "tbd"))
    strings = frame.astype({"unit_price": "str"})
    for X, place in [
        (saved(text(frame.drop(columns="city")), "a.csv"), "line 42"),
        (saved(workbook(frame), "a.xlsx"), "line 42"),
        (saved(parquet(strings), "a.parquet"), "row 41"),
        (frame, "row index 40"),
        (strings, "row index 40"),
    ]:
        with pytest.raises(sw.DataError, match=f'{place}.* has "tbd"'):
            fit(X)


def test_spellings_of_one_answer_are_one_class(saved):
    model = sw.Classifier(n_estimators=2).fit(saved("x,y\n1,Yes\n2,yes\n3,No\n4,N\n"), "y")
    assert list(model.classes_) == ["No", "yes"]


@pytest.mark.parametrize(
    "form", ["gzip", "zstd", "a workbook", "Parquet with snappy", "Parquet with dictionaries"]
)
def test_a_damaged_file_is_an_error_and_never_fewer_rows(model, saved, form):
    content, draw = FORMS[form](), np.random.default_rng(0)
    for length in np.linspace(4, len(content) - 1, 15, dtype=int):
        with pytest.raises(sw.DataError, match="cut off"):
            model.predict(saved(content[:length]))
    for position in draw.integers(4, len(content), 60):
        damaged = bytearray(content)
        damaged[position] ^= 1 << draw.integers(8)
        try:
            rows = len(model.predict(saved(damaged)))
        except sw.DataError:
            continue
        assert rows == len(CLEAN)


def test_an_untidy_event_log_trains_the_same_retriever(saved):
    users = np.arange(200) % 20
    events = pd.DataFrame({"user": users, "item": (users * 3 + np.arange(200) % 7) % 30})
    events["item"] = events["item"].map("{:03}".format)
    events["time"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(200) * 37 % 200, "D")
    untidy = "Visits\n\n" + text(events.rename(columns=str.title), sep=";", date_format="%d/%m/%y")

    def recommend(log):
        model = sw.Retriever(max_rounds=1, n_jobs=1).fit(log, user="user", item="item", time="time")
        return str(model.recommend([["003", "004"]], k=3))

    for content in (untidy.encode("utf-16"), workbook(events)):
        assert recommend(saved(content)) == recommend(events)
