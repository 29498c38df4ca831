"""Small plots as SVG. Each is narrow enough to be read on a phone."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from numpy.typing import ArrayLike

from polyprep.reports.blocks import Plot

COLOURS = ["#2a62b8", "#d9731a", "#2e9468", "#a23b8f", "#5b6575", "#c23b3b", "#1f9fb5", "#8a6d1f", "#7f6fd1"]
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # users' dollar signs stay text
    "svg.hashsalt": "polyprep",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3b0",
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "legend.fontsize": 8,
}
LEGEND_CHARACTERS, HANDLE_CHARACTERS = 52, 8  # what fits across a figure, and what an entry needs besides its text
LEGEND_LINE_HEIGHT = 0.17  # inches
Series = Mapping[str, tuple[ArrayLike, ArrayLike]]


@contextmanager
def _axes(height: float = 2.9) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name may hold any script
        yield Figure((4, height), layout="constrained").subplots()


def _finish(axes: Axes, title: str, x_label: str = "", y_label: str = "") -> Plot:
    axes.set(xlabel=x_label, ylabel=y_label)
    figure = axes.get_figure(root=True)
    svg = io.BytesIO()
    assert isinstance(figure, Figure)
    figure.suptitle(title, x=0.02, ha="left", weight="bold", size=10)
    handles, labels = axes.get_legend_handles_labels()
    if len(labels) > 1:
        lines = [textwrap.wrap(label, LEGEND_CHARACTERS) or [""] for label in labels]
        widest = max(len(line) for own in lines for line in own)
        columns = max(1, min(3, (LEGEND_CHARACTERS + HANDLE_CHARACTERS) // (widest + HANDLE_CHARACTERS)))
        figure.legend(handles, list(map("\n".join, lines)), loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + LEGEND_LINE_HEIGHT * sum(map(len, lines)) / columns)
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return Plot(title, svg.getvalue())


def curves(
    title: str, series: Series, x_label: str, y_label: str = "", diagonal: bool = False, log: bool = False
) -> Plot:
    with _axes(3.1) as axes:
        if diagonal:
            axes.plot([0, 1], [0, 1], color="#b8bfca", linestyle=":")
        for label, (x, y) in series.items():
            axes.plot(x, y, label=label, linewidth=1.4, marker="o" if np.size(x) <= 15 else None, markersize=3)
            if np.asarray(x).dtype.kind == "i":
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if log:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
            axes.tick_params(which="minor", labelleft=False)
        axes.grid(color="#eceef2")
        return _finish(axes, title, x_label, y_label)


def histogram(title: str, values: np.ndarray, x_label: str, y_label: str, log: bool = False) -> Plot:
    with _axes() as axes:
        if log:
            axes.hist(values, np.unique(np.geomspace(1, values.max() + 2, 24).round()).tolist(), edgecolor="white")
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(ScalarFormatter())
            axes.tick_params(which="minor", labelbottom=False)
        elif values.dtype.kind == "i":
            axes.bar(*np.unique(values, return_counts=True))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        else:
            axes.hist(values, 24, edgecolor="white")
        return _finish(axes, title, x_label, y_label)


def bars(title: str, counts: Mapping[str, int], x_label: str) -> Plot:
    with _axes() as axes:
        axes.barh(range(len(counts)), list(counts.values()), tick_label=[name[:24] for name in counts])
        axes.invert_yaxis()
        return _finish(axes, title, x_label)


def intervals(title: str, groups: Sequence[str], series: Mapping[str, np.ndarray], mark_zero: bool = False) -> Plot:
    """A row for each group, and in it a (value, low, high) for each series."""
    with _axes(1.3 + 0.3 * max(4, len(groups))) as axes:
        for number, (label, rows) in enumerate(series.items()):
            value, low, high = rows.T
            heights = np.arange(len(groups)) + (number - (len(series) - 1) / 2) * 0.6 / len(series)
            axes.errorbar(value, heights, xerr=np.abs([value - low, high - value]), fmt="o", markersize=4, label=label)
        if mark_zero:
            axes.axvline(0, color="#5b6575", linewidth=0.8)
        axes.set_yticks(range(len(groups)), [textwrap.fill(name[:56], 28) for name in groups])
        axes.set_ylim(len(groups) - 0.5, -0.5)
        axes.grid(axis="x", color="#eceef2")
        return _finish(axes, title)
