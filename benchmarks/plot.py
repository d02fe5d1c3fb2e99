"""The figures of the manual."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from .bars import Standing
from .engines import SAPWOOD

SAPWOOD_COLOURS = ("#00592d", "#1a9850", "#8cc63f")
PEER_COLOURS = ("#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#cc79a7", "#777777")


def accuracy_against_trees(lines: dict[str, dict[int, float]], goal: float, path: Path) -> None:
    """Draws a line for each engine, in the format that the path's suffix names."""
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    own_colours, peer_colours = iter(SAPWOOD_COLOURS), iter(PEER_COLOURS)
    for name, points in lines.items():
        own = name.startswith(SAPWOOD.name)
        axes.plot(
            list(points),
            list(points.values()),
            label=name,
            color=next(own_colours if own else peer_colours),
            linewidth=2.4 if own else 1.2,
        )
    axes.axhline(goal, color="#444444", linestyle=":", linewidth=0.8)
    axes.set(xscale="log", xlabel="Trees", ylabel="Test accuracy", ylim=(0.5, 1))
    axes.set_title("Letter: 26 classes, trees of depth 4", loc="left")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    figure.legend(loc="outside right center", frameon=False)
    _save(figure, axes, path)


def loss_against_time(points: dict[str, tuple[float, float]], path: Path) -> None:
    """Draws each engine at its (time, loss), both over CatBoost's."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, point in points.items():
        colour = SAPWOOD_COLOURS[1] if name == SAPWOOD.name else PEER_COLOURS[0]
        axes.scatter(*point, s=70, color=colour, zorder=3)
        axes.annotate(name, point, xytext=(0, 9), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Fit time over CatBoost's", ylabel="Test loss over CatBoost's")
    axes.set_title("Default settings, geometric means over real tables", loc="left")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    _save(figure, axes, path)


def speed_ups(standings: list[Standing], path: Path) -> None:
    """Draws a dot for each ratio, and a row for each kind."""
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for row, each in enumerate(standings):
        values = [ratio.value for ratio in each.ratios]
        axes.scatter(values, [row] * len(values), s=36, color=SAPWOOD_COLOURS[1], alpha=0.45, lw=0)
        axes.scatter(each.mean, row, s=260, marker="|", color=SAPWOOD_COLOURS[0], lw=2, zorder=3)
    labels = [f"{each.bar.name}: {each.mean:.1f}\N{MULTIPLICATION SIGN}" for each in standings]
    axes.set_yticks(range(len(standings)), labels)
    axes.axvline(1, color="#444444", linewidth=1)
    axes.set(
        xscale="log",
        xlabel="The fastest peer's time over Sapwood's",
        ylim=(len(labels) - 0.5, -0.5),
    )
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title("A dot for each case; the mark is their geometric mean", loc="left")
    _save(figure, axes, path)


def _save(figure: Figure, axes: Axes, path: Path) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee")
    # Text stays text, and the same results give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "sapwood"}):
        figure.savefig(path, metadata={"Date": None})
