"""The report page, its plots, and how estimators look in notebooks."""

import html
import os
from collections.abc import Iterable
from typing import Any

from . import _input, _native
from ._errors import DataError, ParameterError
from ._explain import Explaining, column_references
from ._file import Path


class Svg(str):
    """The text of an SVG document, which a notebook shows as a picture."""

    def _repr_svg_(self) -> str:
        return str(self)


class Report:
    """A page about a model, as an estimator's `report` returns it. A notebook shows it whole."""

    def __init__(self, native: _native.Report) -> None:
        self._native = native

    @property
    def html(self) -> str:
        """The page. It needs no other file, no network and no script."""
        return self._native.html()

    @property
    def warnings(self) -> list[str]:
        """The warnings at the top of the page."""
        return self._native.warnings

    @property
    def plot_names(self) -> list[str]:
        """The names of the plots, such as `roc` or `shap_dependence:age`, in the page's order."""
        return self._native.plot_names

    def plot(self, name: str) -> Svg:
        """One plot as an SVG document."""
        return Svg(self._native.plot(name))

    def save(self, path: Path) -> None:
        """Writes the page, atomically."""
        self._native.save(os.path.expanduser(path))

    def save_plot(self, name: str, path: Path) -> None:
        """Writes one plot as SVG."""
        self._native.save_plot(name, os.path.expanduser(path))

    def save_plots(self, folder: Path) -> None:
        """Writes each plot to an SVG file named after it. The folder is made if need be."""
        self._native.save_plots(os.path.expanduser(folder))

    def __repr__(self) -> str:
        return f"<Report with the plots {', '.join(self.plot_names)}>"

    def _repr_html_(self) -> str:
        # Within `srcdoc`, a bare `#section` would lead to the notebook's own address.
        page = self.html.replace('<a href="#', '<a href="about:srcdoc#')
        style = "width: 100%; height: 720px; border: 0"
        return (
            f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
        )


class Reporting(Explaining):
    """The report of a fitted estimator."""

    def report(
        self,
        path: Path | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        group: Any = None,
        ds_id: str = "",
        title: str | None = None,
        columns: str | int | Iterable[str | int] = (),
        output_name: object = None,
        tree: int | None = None,
    ) -> Report:
        """Makes one self-contained HTML page about the model, and writes it to `path` if given.

        `X` and `y` should be rows that `fit` did not see. Without `y`, the target is looked for in
        `X` by its name, and if it is not there the page has no metrics. Without `X`, the page
        describes the model alone. The other roles and `ds_id` are those of `evaluate`.

        `columns` get dependence plots, in place of the six that matter most. `output_name` is the
        class, label, target or quantile to explain, and `tree` the position of the tree to draw.
        """
        model = self._fitted()
        if path is not None and not _input.is_path(path):
            raise ParameterError(
                f"the first argument is the path to write, not a {type(path).__name__}; "
                'call report("report.html", X, y), or report(None, X, y) to write nothing'
            )
        if path is not None and _holds_other_data(os.path.expanduser(path)):
            # `report("test.csv")` is an easy slip, since `evaluate` takes the rows first.
            raise ParameterError(
                f"the first argument is the path to write, but {os.fspath(path)!r} exists and "
                "does not end in .html; it was left as it is"
            )
        if X is None and any(given is not None for given in (y, sample_weight, offset, group)):
            raise DataError("targets, weights, offsets and groups need their rows, `X`")
        roles = (y, sample_weight, offset, group)
        data = None if X is None else _input.labelled(X, *roles, ds_id=ds_id)
        name = None if output_name is None else str(output_name)
        chosen = column_references(columns)
        report = Report(_native.Report(model, data, self.n_jobs, title, chosen, name, tree))
        if path is not None:
            report.save(path)
        return report

    def _repr_html_(self) -> str | None:
        model = vars(self).get("_model")
        return None if model is None else _native.summary_html(model)


def _holds_other_data(path: str) -> bool:
    is_page = path.lower().endswith((".html", ".htm"))
    return not is_page and os.path.isfile(path) and os.path.getsize(path) > 0
