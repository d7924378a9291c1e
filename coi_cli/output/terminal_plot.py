"""One run in the terminal: its curves, and under them a strip per indicator."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import plotext
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from coi_cli.output.controls import visible
from coi_cli.output.curve_view import CurveView, Strip
from coi_cli.output.forecast_band import Band
from coi_cli.output.palette import colour_of
from coi_cli.run import Run

if TYPE_CHECKING:
    from coi_cli.lengths.planning import Budget
    from coi_cli.replay.explanation import Explanation

_HEIGHT = 16
_LONGEST_LABEL = 20
_TRUE, _FALSE, _STOP, _AGREED = "━", "·", "◆", "█"


def draw(explanation: Explanation, width: int) -> Text:
    run, view = explanation.run, CurveView.of(explanation.run)
    labels = [
        ("  " if strip.is_member else "") + visible(strip.label) for strip in explanation.strips
    ]
    margin = min(_LONGEST_LABEL, max([10, *map(cell_len, labels)]))
    columns = width - margin - 2
    drawn = Text(_curves(run, view, margin, width) + "\n")
    oracle = Strip("oracle", np.zeros(len(run), dtype=bool), run.oracle)
    for label, strip in zip(["oracle", *labels], [oracle, *explanation.strips], strict=True):
        name = label if cell_len(label) <= margin else set_cell_size(label, margin - 1) + "…"
        drawn.append(set_cell_size(name, margin + 1))
        drawn.append(_strip(strip, columns) + "\n", colour_of(strip.label, neutral="default"))
    drawn.rstrip()
    return drawn


def legend(explanation: Explanation) -> str:
    run, remark = explanation.run, CurveView.of(explanation.run).remark
    train = "" if run.train is None else f", and the dots {run.metric.train}"
    text = (
        f"The line is {run.metric.val}{train}, by point{f' ({remark})' if remark else ''}. "
        f"O is the oracle, {_STOP} a stop and {_TRUE} true."
    )
    if any(strip.is_member for strip in explanation.strips):
        text += f" COI's members are indented, with {_AGREED} where the pair agreed."
    return text


def _curves(run: Run, view: CurveView, margin: int, width: int) -> str:
    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(width, _HEIGHT)
    if view.train is not None:
        known = ~np.isnan(view.train)
        plotext.scatter(view.points[known].tolist(), view.train[known].tolist(), marker="·")
    plotext.plot(view.points.tolist(), view.val.tolist(), marker="hd")
    plotext.scatter([run.oracle], view.val[view.points == run.oracle].tolist(), marker="O")
    return _framed(len(run), view.limits, margin)


def _framed(last: int, limits: tuple[float, float], margin: int) -> str:
    plotext.xlim(1, last)
    plotext.ylim(*limits)
    points = np.unique(np.linspace(1, last, 5).round().astype(int)).tolist()
    plotext.xticks(points, list(map(str, points)))
    # Padded labels put the canvas right above the strips.
    levels = np.linspace(*limits, 7)[1:-1].tolist()
    plotext.yticks(levels, [f"{level:.4g}".rjust(margin) for level in levels])
    lines = plotext.uncolorize(plotext.build()).rstrip().split("\n")
    return "\n".join(line.rstrip() for line in lines)


def _strip(strip: Strip, columns: int) -> str:
    """A column is true if any point in it is. Columns between two points follow the earlier."""
    column_of = np.linspace(0, columns - 1, len(strip.true)).round().astype(int)
    true = strip.true[column_of.searchsorted(np.arange(columns), "right") - 1]
    true[column_of[strip.true]] = True
    cells = np.where(true, _TRUE, _FALSE)
    if strip.window:
        first, last = (column_of[point - 1] for point in strip.window)
        cells[first : last + 1][true[first : last + 1]] = _AGREED
    if strip.stop:
        cells[column_of[strip.stop - 1]] = _STOP
    return "".join(cells)


def draw_band(band: Band, width: int) -> Text:
    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(width, _HEIGHT)
    last = round(band.points[-1]) if len(band.points) else int(band.view.points[-1])
    if len(band.points):
        points = np.linspace(band.points[0], last, 2 * width)
        low, high = (np.interp(points, band.points, bound) for bound in (band.lower, band.upper))
        levels = np.linspace(low, high, _HEIGHT)
        plotext.scatter(np.tile(points, _HEIGHT).tolist(), levels.ravel().tolist(), marker="░")
        plotext.plot(band.points.tolist(), band.predicted.tolist(), marker="-")
    plotext.plot(band.view.points.tolist(), band.view.val.tolist(), marker="hd")
    return Text(_framed(last, band.limits, 0))


def draw_lengths(result: Budget, width: int) -> Text:
    """The first recipe's best value by length, on a logarithmic axis. O is a run."""
    recipe = result.recipes[0]
    band = result.band(recipe)
    places = np.log(np.geomspace(band["ratio"].min(), band["ratio"].max(), 2 * width))
    low, middle, high = (
        np.interp(places, np.log(band["ratio"]), band[name])
        for name in ("lower", "predicted_best", "upper")
    )
    plotext.clear_figure()
    plotext.limit_size(False, False)
    plotext.plot_size(width, _HEIGHT - 3)
    levels = np.linspace(low, high, _HEIGHT)
    plotext.scatter(np.tile(places, _HEIGHT).tolist(), levels.ravel().tolist(), marker="░")
    plotext.plot(places.tolist(), middle.tolist(), marker="-")
    plotext.scatter(np.log(recipe.ratios).tolist(), recipe.logged_bests, marker="O")
    marks = recipe.marks(band["ratio"])
    plotext.xticks(
        np.log(np.divide(marks, recipe.curve.length)).tolist(), [f"{n:,}" for n in marks]
    )
    plotext.xlabel(f"{recipe.longest.counter}s (O is a run of yours)")
    lines = plotext.uncolorize(plotext.build()).rstrip().split("\n")
    return Text("\n".join(line.rstrip() for line in lines))
