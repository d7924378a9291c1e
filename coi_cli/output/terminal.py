"""Tables for people: they fit the terminal without cutting a number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd
from rich.cells import cell_len, chop_cells
from rich.text import Text

from coi_cli.output import text
from coi_cli.output.controls import visible

_GAP = 2
_NARROWEST_TEXT = 12
_KEYS = ("group", "run", "rule", "method", "level", "corpus")
_BREAKS = " ,+/-_:"

TITLES = {
    "mean_abs_nemesid": "mean\n|NEMESID|",
    "mean_nemesid": "mean\nNEMESID",
    "var_nemesid": "var\nNEMESID",
    "nemesid": "NEMESID",
    "out_of_range": "out of\nrange",
    "regret_pct": "regret\n%",
    "saved_pct": "saved\n%",
    "worst_regret_pct": "worst\nregret %",
    "runs_over_limit": "runs over\nlimit",
    "pooled_saved_pct": "pooled\nsaved %",
    "oracle": "best\npoint",
    "oracle_epoch": "best\nepoch",
}


@dataclass
class _Column:
    name: str
    title: list[str]
    cells: list[str]
    numeric: bool
    width: int = 0

    def __post_init__(self) -> None:
        self.natural = max(map(cell_len, [*self.title, *self.cells]), default=0)
        squeezed = max([_NARROWEST_TEXT, *map(cell_len, self.title)])
        self.least = self.natural if self.numeric else min(self.natural, squeezed)


def title_of(name: str) -> str:
    if name in TITLES:
        return TITLES[name]
    words = visible(name).replace("_pct", " %").replace("_", " ")
    start, _, last = words.rpartition(" ")
    return f"{start}\n{last}" if start and len(words) > 8 else words


def render(frame: pd.DataFrame, width: int, header: bool, digits: int | None) -> Text:
    """Long text wraps in its column. Columns that still do not fit go on in another table."""
    columns = [
        _Column(
            str(name),
            [part for line in title_of(str(name)).split("\n") for part in _wrap(line, 24)] * header,
            text.for_people(column, digits),
            text.is_numeric(column),
        )
        for name, column in frame.items()
    ]
    panels = [_draw(panel, width) for panel in _panels(columns, width)]
    return Text("\n\n").join(panels)


def _panels(columns: Sequence[_Column], width: int) -> Iterator[list[_Column]]:
    keys = [column for column in columns if column.name in _KEYS][:2] or list(columns[:1])
    panel: list[_Column] = []
    for column in columns:
        crowded = sum(own.least + _GAP for own in panel) + column.least > width
        if crowded and any(own not in keys for own in panel):
            yield panel
            panel = list(keys)
        if column not in panel:
            panel.append(column)
    yield panel


def _draw(columns: Sequence[_Column], width: int) -> Text:
    for column in columns:
        column.width = column.natural
    while sum(column.width + _GAP for column in columns) - _GAP > width:
        wide = [column for column in columns if column.width > column.least]
        if not wide:
            break
        max(wide, key=lambda column: column.width).width -= 1

    def lines(cells: Sequence[Sequence[str]]) -> Iterator[str]:
        for line in zip_longest(*cells, fillvalue=""):
            yield (" " * _GAP).join(map(_pad, line, columns)).rstrip()

    drawn = Text()
    if depth := max(len(column.title) for column in columns):
        titles = [[""] * (depth - len(column.title)) + column.title for column in columns]
        drawn.append("\n".join(lines(titles)) + "\n", "bold")
        drawn.append("".join(lines([["─" * column.width] for column in columns])) + "\n", "dim")
    rows = zip(*([_wrap(cell, own.width) for cell in own.cells] for own in columns), strict=True)
    return drawn.append("\n".join(line for row in rows for line in lines(row)))


def _pad(cell: str, column: _Column) -> str:
    padding = " " * (column.width - cell_len(cell))
    return padding + cell if column.numeric else cell + padding


def _wrap(cell: str, width: int) -> list[str]:
    """Break after a space or a comma where there is one, so that alpha=0.25 stays whole."""
    lines = []
    while cell_len(cell) > width:
        fitting = chop_cells(cell, width)[0] or cell[0]
        ends = (max(map(fitting.rfind, marks)) + 1 for marks in (_BREAKS[:2], _BREAKS))
        end = next((end for end in ends if end > width // 4), len(fitting))
        lines.append(cell[:end].rstrip())
        cell = cell[end:]
    return [*lines, cell]
