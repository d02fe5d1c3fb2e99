import itertools
import json
import os
import re
import subprocess
from html import escape, unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import metrics

import sapwood as sw

QUICK = {"n_estimators": 12, "learning_rate": 0.4, "max_depth": 3, "n_jobs": 1}
SCRIPT = "<script>document.body.remove()</script>"
IMAGE = '"></text></svg><img src="data:," onerror="document.body.remove()">'
LONG = "a name that goes on " * 40 + "to its end"


def woods(rows=400, seed=3):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.random(rows), "soil": rng.choice(["clay", "peat", "sand"], rows)})
    X["rain"] = np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows))
    return X, (3 * X.age + (X.soil == "peat") + 0.3 * rng.normal(size=rows)).rename("height")


def hostile():
    X, y = woods()
    X = X.replace({"clay": IMAGE, "peat": "\u202e\x00\x1b]]>&amp;", "sand": LONG})
    X.columns = [SCRIPT, LONG, "$x$ {{ 1 }} ../up"]
    classes = pd.qcut(y, 3, labels=[IMAGE, "</title></style>", "森" * 30]).rename(SCRIPT + "y")
    return sw.Classifier(**QUICK).fit(X, classes), X, classes


def fitted(kind):
    X, y = woods()
    regressor, classifier = sw.Regressor(**QUICK), sw.Classifier(**QUICK)
    wide = sparse.csr_matrix((X.age, np.full(400, 199_999), np.arange(401)))
    model, X, y, keywords = {
        "binary": (classifier, X, y > 2, {}),
        "26 classes": (classifier, X, pd.qcut(y, 26, labels=False), {}),
        "multi-label": (classifier, X, pd.DataFrame({"tall": y > 2, "old": X.age > 0.5}), {}),
        "regression": (sw.Regressor(n_jobs=1), X, y, {}),
        "targets": (regressor, X, pd.DataFrame({"height": y, "girth": y * X.age}), {}),
        "quantiles": (sw.Regressor(quantile=[0.1, 0.5, 0.9], **QUICK), X, y, {}),
        "counts": (sw.Regressor(objective="poisson", **QUICK), X, y.abs() // 1, {"offset": X.age}),
        "survival": (sw.Regressor(objective="cox", **QUICK), X, np.c_[y.abs(), y < 3], {}),
        "ranking": (sw.Ranker(**QUICK), X, y.abs() // 1, {"group": np.arange(400) % 40}),
        "sparse": (regressor, wide, y, {}),
    }[kind]
    return model.fit(X, y, **keywords), X, y, keywords


OWN_PLOTS = {
    "binary": {"roc", "precision_recall", "calibration", "confusion", "thresholds"},
    "26 classes": {"roc", "confusion", "errors", "shap_by_output"},
    "multi-label": {"roc", "confusion", "shap_summary:old"},
    "regression": {"residuals", "residual_histogram", "intervals", "learning_curve"},
    "targets": {"residuals:height", "predicted_actual:girth"},
    "quantiles": {"quantiles", "coverage", "shap_summary:0.9"},
    "counts": {"calibration", "shap_dependence:soil", "partial_dependence:age"},
    "survival": {"survival"},
    "ranking": {"ndcg", "relevance_by_rank"},
    "sparse": {"shap_dependence:x199999", "partial_dependence:x199999"},
}


@pytest.fixture(scope="module")
def reports():
    made = {kind: fitted(kind) for kind in OWN_PLOTS}
    return {kind: it[0].report(None, *it[1:3], **it[3]) for kind, it in made.items()}


def rows_of(report):
    """The cells of each row of each table, by the first."""
    rows = re.findall(r"<tr>(<td.*?)</tr>", report.html, re.DOTALL)
    cells = [list(map(unescape, re.findall(r"<bdi>(.*?)</bdi>", row, re.DOTALL))) for row in rows]
    return {row[0]: row[1:] for row in reversed(cells)}


def number(cell):
    return pytest.approx(float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "")), rel=1e-3)


def elements(svg, tag):
    return ElementTree.fromstring(svg).findall(f".//{{*}}{tag}")


def texts(svg, tag="text"):
    return [element.text.strip() for element in elements(svg, tag) if element.text]


def curves(svg):
    """The coloured lines of a chart whose axes both run from 0 to 1, in those units."""
    lines = [
        (line.get("stroke"), np.array([it.split(",") for it in line.get("points").split()], float))
        for line in elements(svg, "polyline")
    ]
    axes = sorted(
        (it for colour, it in lines if colour == "#9AA4AE"), key=lambda it: -np.ptp(it - it[0])
    )
    corners = np.concatenate(axes[:2])
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    long = [points for _, points in lines if len(points) > 2]
    return [(points - [left, bottom]) / [right - left, top - bottom] for points in long]


@pytest.mark.parametrize("kind", OWN_PLOTS)
def test_each_kind_of_model_has_its_plots_as_sound_svg(reports, kind):
    report = reports[kind]
    names = report.plot_names
    assert OWN_PLOTS[kind] | {"importance", "permutation_importance", "tree"} <= set(names)
    assert len(set(names)) == len(names) == report.html.count("<figure")
    for name in names:
        assert texts(report.plot(name))
    assert not re.search(r"NaN|\binf\b", report.html)
    assert len(report.html) < 1_000_000


@pytest.mark.parametrize("kind", ["binary", "26 classes", "targets", "counts", "ranking"])
def test_targets_and_rows_are_optional(kind):
    model, X, _, keywords = fitted(kind)
    report = model.report(None, X, **keywords)
    stems = {name.split(":")[0] for name in report.plot_names}
    assert {"predictions", "shap_summary", "shap_dependence"} <= stems
    assert "no metrics" in report.html
    assert model.report().plot_names == ["importance", "tree"]


def test_a_classifiers_figures_are_scikit_learns(rng):
    model, *_ = fitted("binary")
    X, height = woods(900, seed=4)
    y, weights = height > 2, rng.integers(0, 4, 900)
    report, given = model.report(None, X, y, weights), {"sample_weight": weights}
    probability, rows = model.predict_proba(X)[:, 1], rows_of(report)

    auc = metrics.roc_auc_score(y, probability, **given)
    precision = metrics.average_precision_score(y, probability, **given)
    assert (auc, precision) == (number(rows["AUC"][0]), number(rows["Average precision"][0]))
    guess = np.full(900, np.average(y, weights=weights))
    assert metrics.log_loss(y, guess, **given) == number(rows["Log loss"][1])
    for name, area in [("roc", auc), ("precision_recall", precision)]:
        x, height = curves(report.plot(name))[0].T
        assert np.sum(np.diff(x) * (height[1:] + height[:-1]) / 2) == pytest.approx(area, abs=0.01)
    counts = metrics.confusion_matrix(y, model.predict(X), **given).ravel()
    assert texts(report.plot("confusion"))[1:5] == [f"{count:.0f}" for count in counts]


def test_each_class_and_target_is_measured():
    model, X, y, _ = fitted("26 classes")
    rows = rows_of(model.report(None, X, y))
    expected = metrics.precision_recall_fscore_support(y, model.predict(X), average=None)[:3]
    for label in (0, 11, 25):
        assert [it[label] for it in expected] == [number(it) for it in rows[str(label)][1:4]]

    model, X, y, _ = fitted("targets")
    error = metrics.mean_absolute_error(y.girth, model.predict(X)[:, 1])
    assert error == number(rows_of(model.report(None, X, y))["girth"][1])


def test_survival_curves_allow_for_censoring():
    X, times = np.zeros((6, 1)), np.c_[[1, 2, 3, 4, 5, 6], [1, 0, 0, 1, 1, 0]]
    report = sw.Regressor(objective="cox", **QUICK).fit(X, times).report(None, X, times)
    assert rows_of(report)["all rows"] == ["6", "50.0%", "5"]
    assert curves(report.plot("survival"))[0][-1, 1] == pytest.approx(5 / 6 * 2 / 3 / 2, abs=0.01)


def test_partial_dependence_is_the_models_own():
    model, X, y, _ = fitted("regression")
    expected = model.partial_dependence(X, "soil")
    hints = texts(model.report(None, X, y).plot("partial_dependence:soil"), "title")[1:]
    shown = {level: number(value) for level, value in (hint.split(": ") for hint in hints)}
    assert dict(zip(expected.grid_values[0], expected.average, strict=True)) == shown


def test_rows_without_weight_and_threads_change_nothing():
    model, *_ = fitted("regression")
    X, y = woods(3000, seed=5)
    weights = np.arange(3000) % 3.0
    kept = model.report(None, X[weights > 0], y[weights > 0], weights[weights > 0])
    whole = model.set_params(n_jobs=2).report(None, X, y.where(weights > 0), weights)
    assert whole.html.replace("; 1,000 of weight 0 are left out", "") == kept.html


def test_warnings_name_what_makes_the_figures_doubtful(reports):
    model, X, y, _ = fitted("regression")
    fresh, truth = woods(600, seed=6)
    assert model.report(None, fresh, truth).warnings == []
    assert "trained on them" in reports["regression"].warnings[0]
    assert "trained on them" in reports["binary"].warnings[0]
    changed = model.report(None, fresh.replace({"clay": "chalk"}).assign(age=np.nan), -truth)
    for expected in ["beat the baseline", "harder than", "empty here: age", "soil has a level"]:
        assert sum(expected in warning for warning in changed.warnings) == 1
    with pytest.warns(sw.LeakWarning):
        leaky = sw.Regressor(learning_rate=1, n_jobs=1).fit(X.assign(copy=y), y)
    assert "gives the target away" in leaky.report().html


def test_every_type_of_column_is_summed_up(rng):
    X, y = woods()
    X["sown"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(400), "D")
    X["tags"] = [["wet", "steep"][:count] for count in np.arange(400) % 3]
    X["shape"] = list(rng.random((400, 2)))
    X["rest"], X["none"] = pd.to_timedelta(np.arange(400), "m"), np.nan
    model = sw.Regressor(**QUICK).fit(X, y)
    X.loc[:39, "soil"], X.loc[40:59, "soil"] = "chalk", None
    report = model.report(None, X, columns=X.columns)
    rows = rows_of(report)
    assert re.fullmatch("2020-01-01.* to 2021-02-03.*", rows["sown"][2])
    assert rows["tags"] == ["tags", "33.5%", "wet (66.5%), steep (33.2%)"]
    assert rows["shape"][2] == "lists of 2 numbers"
    assert (rows["soil"][1], rows["soil"][2].split("; ")[1]) == ("5.0%", "10.0% unseen")
    assert {"2020-02-09", "2020-12-25"} <= set(texts(report.plot("partial_dependence:sown")))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_odd_rows_still_give_a_page(scale):
    X, y = woods()
    model = sw.Regressor(**QUICK).fit(X, y * scale)
    assert "1 row" in model.report(None, X[:1], y[:1]).warnings[0]
    assert "NaN" not in model.report(None, X.assign(age=np.inf), y * 0).html
    constant = sw.Regressor(**QUICK).fit(X, np.full(400, scale))
    assert "uses no column" in constant.report(None, X, y).html
    model, X, y, _ = fitted("binary")
    assert "no rows here" in model.report(None, X[y], y[y]).warnings[-1]


def test_options_choose_what_is_shown():
    model, X, y, _ = fitted("26 classes")
    report = model.report(None, X, y, title="Oaks", columns=["rain", 0], output_name=7, tree=5)
    chosen = [name for name in report.plot_names if name.startswith(("shap_s", "shap_d"))]
    assert chosen == ["shap_summary:7", "shap_dependence:rain", "shap_dependence:age"]
    assert "<h1>Oaks</h1>" in report.html
    assert texts(report.plot("tree"))[0].startswith("Tree 5 ")
    for wrong in [{"columns": "wind"}, {"output_name": "elm"}, {"tree": 999}]:
        with pytest.raises(sw.ParameterError, match=next(iter(wrong))):
            model.report(None, X, y, **wrong)
    with pytest.raises(sw.ParameterError, match="confusion"):
        report.plot("pie")


def test_mistakes_write_nothing(tmp_path):
    model, X, y, _ = fitted("binary")
    data = tmp_path / "test.csv"
    data.write_text("age\n1\n")
    for first in (data, X):
        with pytest.raises(sw.ParameterError, match="path to write"):
            model.report(first)
    with pytest.raises(sw.DataError, match="soil"):
        model.report(tmp_path / "report.html", X[["age", "rain"]], y)
    with pytest.raises(sw.DataError, match="no rows"):
        model.report(tmp_path / "report.html", X[:0])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["age\n1\n"]


def test_names_stay_text_in_plots_and_in_their_files(tmp_path):
    model, X, y = hostile()
    report = model.report(None, X, y)
    report.save_plots(tmp_path / "plots")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.parent.name for path in files] == ["plots"] * len(report.plot_names)
    for path in files:
        tags = {it.tag.split("}")[1] for it in ElementTree.parse(path).iter()}
        assert tags <= {"svg", "title", "desc", "g", "path", "rect", "text"} | {
            "line",
            "polyline",
            "circle",
        }
    assert any(hint.startswith(SCRIPT) for hint in texts(report.plot("importance"), "title"))


def test_notebooks_get_a_short_form():
    assert sw.Classifier()._repr_html_() is None
    model, X, y, _ = fitted("regression")
    short = model._repr_html_()
    assert re.findall('data-plot="(.*?)"', short) == ["learning_curve", "importance"]
    assert not re.search("<(html|body)|[ >]id=", short)
    report = model.report(None, X, y)
    assert report.plot("tree")._repr_svg_().startswith("<svg")
    assert escape("<h1>Regression of height</h1>") in report._repr_html_()


INSPECTION = """<script>onload = () => document.body.textContent = JSON.stringify(
[...document.querySelectorAll("iframe")].map(({contentDocument: page, contentWindow: view}) => {
  const all = selector => [...page.querySelectorAll(selector)];
  const isCut = text => {
    const [own, plot] = [text, text.closest("[role=img]")].map(it => it.getBoundingClientRect());
    return Math.max(plot.left - own.left, own.right - plot.right, own.bottom - plot.bottom) > 2;
  };
  return {
    heading: page.querySelector("h1").textContent,
    plots: all("figure svg[role=img]").filter(it => it.getBoundingClientRect().height > 50).length,
    overflow: Math.max(0, page.documentElement.scrollWidth - view.innerWidth),
    cut: all("svg text").filter(isCut).map(it => it.textContent.trim()).filter(Boolean),
    foreign: all("script, img, [src], [onerror], [href]:not([href^='#'], [href='data:,'])").length,
    requests: view.performance.getEntriesByType("resource").length,
  };
}))</script>"""


def test_pages_open_in_chromium_at_desktop_and_phone_width(chromium, reports, tmp_path):
    model, X, y = hostile()
    pages = [model.report(None, X, y), reports["26 classes"], reports["regression"]]
    for number, report in enumerate(pages):
        report.save(tmp_path / f"{number}.html")
    views = list(itertools.product(range(len(pages)), [1280, 375]))
    frames = "".join(f'<iframe src="{it}.html" width="{width}"></iframe>' for it, width in views)
    (tmp_path / "frames.html").write_text(frames + INSPECTION)

    flags = "headless dump-dom allow-file-access-from-files disable-gpu disable-quic no-first-run"
    flags += " disable-background-networking disable-component-update disable-sync"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [chromium, *(f"--{it}" for it in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'own'}"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", (tmp_path / "frames.html").as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, check=True)
    seen = json.loads(unescape(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1]))

    assert seen[0]["heading"] == f"Classification of {SCRIPT}y"
    for (page, _), found in zip(views, seen, strict=True):
        clean = {"overflow": 0, "cut": [], "foreign": 0, "requests": 0}
        assert found == clean | {"heading": found["heading"], "plots": len(pages[page].plot_names)}


def test_a_search_shows_its_iterations_and_members():
    X, y = woods()
    model = sw.AutoRegressor(
        candidate_pool=["linear", "forest"], max_iterations=2, verbose=False, n_jobs=1
    ).fit(X, y)
    report = model.report(None, X, y)
    assert {"iterations", "members", "candidates", "shap_summary"} <= set(report.plot_names)
    assert "learning_curve" not in report.plot_names
    rows = rows_of(report)
    for entry in model.leaderboard_:
        assert entry["loss"] == number(rows[entry["name"]][1])
    members = {entry["name"] for entry in model.leaderboard_ if entry["weight"]}
    assert {hint.split(": ")[0] for hint in texts(report.plot("members"), "title")[1:]} == members
    assert 'data-plot="members"' in model._repr_html_()


def test_an_imported_model_reads_sparse_rows_by_its_own_rules(tmp_path, rng):
    X = sparse.csr_matrix(np.where(rng.random((300, 2)) < 0.5, 0, rng.normal(size=(300, 2))))
    y = np.where(X[:, 0].toarray().ravel() == 0, 9.0, X[:, 1].toarray().ravel())
    theirs = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    theirs.save_model(tmp_path / "model.json")
    model = sw.import_model(tmp_path / "model.json")
    report = model.report(None, X, y)
    assert "from XGBoost" in report.html
    assert metrics.root_mean_squared_error(y, theirs.predict(X)) == number(
        rows_of(report)["RMSE"][0]
    )
    absent = model.explain(X).values[y == 9, 0].mean()
    caption = texts(report.plot("shap_dependence:x0"), "desc")[0]
    assert absent == number(re.search(r"averages (\S+)", caption)[1])


def test_a_model_with_ops_is_reported_on_the_columns_that_they_make():
    X, y = woods()
    before = [
        sw.ops.Log(inputs="height", outputs="size", mode="!infer"),
        sw.ops.Divide(inputs=["rain", "age"], outputs="wetness"),
    ]
    rows = X.assign(height=y.abs() + 1)
    model = sw.Regressor(before=before, **QUICK).fit(rows, "size")
    report = model.report(None, rows, columns="wetness")
    shown = rows_of(report)
    assert model.evaluate(rows)["rmse"] == number(shown["RMSE"][0])
    assert "wetness" in shown["before 2"][0]
    assert "shap_dependence:wetness" in report.plot_names
    assert "no metrics" in model.report(None, X).html
