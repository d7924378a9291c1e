"""Tables for people: they fit the terminal without cutting a number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Literal

import pandas as pd
from rich import box
from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.table import Table
from rich.text import Text

from coi_cli.output import text
from coi_cli.output.controls import visible
from coi_cli.output.text import DIFFERENCE

_GAP = 2
_NARROWEST_TEXT = 12
KEYS = ("group", "run", "rule", "pruner", "method", "level", "corpus")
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
    "setting_regret_pct": "its\nregret\n%",
    "setting_saved_pct": "its\nsaved\n%",
    "winner_kept_pct": "winner\nkept %",
    "best_val": "best\nvalue",
    "progress": "point",
    "predicted_best": "predicted\nbest",
    "gpu_hours": "GPU\nhours",
    DIFFERENCE: "difference\n[low, high]",
    "rmse": "RMSE",
    "mae": "MAE",
    "mean_fold_rmse": "mean fold\nRMSE",
    "regret_p_holm": "regret p\n(Holm)",
    "p_holm": "p\n(Holm)",
    "gpu_hours_saved": "hours\nsaved",
    "oracle": "best\npoint",
    "oracle_epoch": "best\nepoch",
}


@dataclass
class _Column:
    name: str
    title: str
    cells: list[str]
    numeric: bool

    def __post_init__(self) -> None:
        titles = list(map(cell_len, self.title.split("\n")))
        self.width = max([*titles, *map(cell_len, self.cells)])
        squeezed = max([_NARROWEST_TEXT, *titles])
        self.least = self.width if self.numeric else min(self.width, squeezed)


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
            _wrap(title_of(str(name)), 24) if header else "",
            text.for_people(column, digits),
            text.is_numeric(column) or name == DIFFERENCE,
        )
        for name, column in frame.items()
    ]
    panels = [_draw(panel, width, header) for panel in _panels(columns, width)]
    return Text("\n\n").join(panels)


def _panels(columns: Sequence[_Column], width: int) -> Iterator[list[_Column]]:
    keys = [column for column in columns if column.name in KEYS][:2] or list(columns[:1])
    panel: list[_Column] = []
    for column in columns:
        crowded = sum(column.least + _GAP for column in panel) + column.least > width
        if crowded and any(column not in keys for column in panel):
            yield panel
            panel = list(keys)
        if column not in panel:
            panel.append(column)
    yield panel


def _draw(columns: Sequence[_Column], width: int, header: bool) -> Text:
    widths = {column.name: column.width for column in columns}
    for _ in range(sum(widths.values()) + _GAP * (len(columns) - 1) - width):
        if wide := [column.name for column in columns if widths[column.name] > column.least]:
            widths[max(wide, key=widths.__getitem__)] -= 1
    # Rich's versions differ in how they pad a table's edge, so cells bring their own margin.
    table = Table(box=box.SIMPLE_HEAD, show_header=header, show_edge=False, padding=0)
    margins = ["", *(" " for _ in columns[1:])]
    for shown, margin in zip(columns, margins, strict=True):
        side: Literal["left", "right"] = "right" if shown.numeric else "left"
        title = Text(indent(shown.title, margin))
        table.add_column(title, justify=side, width=widths[shown.name] + len(margin), no_wrap=True)
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(Text, map(indent, map(_wrap, row, widths.values()), margins)))
    console = Console(width=sum(widths.values()) + _GAP * len(columns))
    lines = console.render_lines(table, pad=False)
    drawn = [
        Text.assemble(*((segment.text, segment.style or "") for segment in line)) for line in lines
    ]
    for line in drawn:
        line.rstrip()
    return Text("\n").join(drawn)


def _wrap(cell: str, width: int) -> str:
    """Break after a space or a comma where there is one, so that alpha=0.25 stays whole."""
    lines = []
    for rest in cell.split("\n"):
        while cell_len(rest) > width:
            fitting = chop_cells(rest, width)[0] or rest[0]
            ends = (max(map(fitting.rfind, marks)) + 1 for marks in (_BREAKS[:2], _BREAKS))
            end = next((end for end in ends if end > width // 4), len(fitting))
            lines.append(rest[:end].rstrip())
            rest = rest[end:]
        lines.append(rest)
    return "\n".join(lines)
