"""Curves of score against noise."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rove_jax.evaluation.report import describe_noise, grouped
from rove_jax.evaluation.runner import Result
from rove_jax.io.atomic import replacing

_MARKERS = "osD^vP*X"
_LEGEND_KEY_INCHES, _CHARACTER_INCHES = 0.6, 0.07
_STYLE: Any = {
    "text.parse_math": False,  # Names are users' text, in which "$" is only a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}


def write_plot(path: str | Path, results: Sequence[Result], columns: int = 3) -> None:
    """A panel for each data set and kind of noise, showing the task's first metric."""
    panels = grouped(results, lambda r: (r.task, r.data, r.noise))
    systems = list(grouped(results, lambda r: r.system))
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    width = max(3.7 * columns, 5)
    entry = _LEGEND_KEY_INCHES + _CHARACTER_INCHES * max(map(len, systems))
    legend_rows = -(-len(systems) // max(int(width / entry), 1))
    height = 3.1 * rows + 0.25 * (legend_rows + 1)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        handles: dict[str, Any] = {}
        for number, panel in enumerate(panels.values(), 1):
            handles |= _draw(figure.add_subplot(rows, columns, number), panel, systems)
        figure.legend(
            [handles[name] for name in systems],
            systems,
            loc="outside lower center",
            ncols=-(-len(systems) // legend_rows),
            frameon=False,
        )
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)


def _draw(axes: Any, panel: list[Result], systems: list[str]) -> dict[str, Any]:
    first, handles = panel[0], {}
    shown = [result for result in panel if result.metric == first.metric]
    for name, points in grouped(shown, lambda r: r.system).items():
        place, points = systems.index(name), sorted(points, key=lambda r: r.level)
        if first.noise == "real":
            handles[name] = axes.bar(place, points[0].mean, color=f"C{place}")
            axes.bar_label(handles[name], fmt="%.3f")
            axes.set_xticks([])
        else:
            x, y, spread = zip(*((p.level, p.mean, p.spread) for p in points), strict=True)
            style = {
                "marker": _MARKERS[place % len(_MARKERS)],
                "markersize": 4,
                "color": f"C{place}",
            }
            width = 2.4 if place == 0 else 1.2
            handles[name] = axes.errorbar(
                x, y, spread, linewidth=width, zorder=3 - (place > 0), **style
            )
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.set_xticks(x)
            axes.grid(alpha=0.25)
    axes.set_title(textwrap.fill(f"{first.task}: {first.data}", 44))
    axes.set(xlabel=textwrap.fill(describe_noise(first.noise), 46), ylabel=first.metric)
    return handles
