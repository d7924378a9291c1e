"""LaTeX tables that fit a page, and need no package but booktabs.

A table that is too wide goes on in another below it, and one that is too long on the next page.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from coi_cli.output import text
from coi_cli.output.terminal import KEYS, title_of

# In points. The narrowest usual text block is that of the class article.
_PAGE, _INDENT, _PADDING, _WIDEST_TEXT = 345, 17, 3, 120
_LANDSCAPE = 550
_LINES_PER_PAGE, _LINES_PER_LANDSCAPE = 44, 24
_SIZES = {"footnotesize": 0.87, "scriptsize": 0.8}
"""How wide their text is, beside that of 10 points."""


@dataclass(frozen=True)
class Cell:
    code: str
    width: float
    """At 10 points."""
    lines: int = 1

    @classmethod
    def of(cls, words: str, look: str = "") -> "Cell":
        """`look` is a command such as textbf."""
        width, code = _width(words) * (1.17 if look else 1), text.latex(words)
        if re.fullmatch(r"-?[\d.]+(?: \[-?[\d.]+, -?[\d.]+\])?", words):
            code, width = code.replace("-", "$-$"), width + 5 * words.count("-")
        if width > _WIDEST_TEXT:
            pieces = re.findall(r"[^ ,/_+:-]{0,9}.", words)
            broken = r"\allowbreak{}".join(map(text.latex, pieces))
            code = rf"\parbox[t]{{{_WIDEST_TEXT // 10}em}}{{\raggedright {broken}\strut}}"
            return cls(code, _WIDEST_TEXT, math.ceil(1.5 * width / _WIDEST_TEXT))
        return cls(rf"\{look}{{{code}}}" if look else code, width)

    @classmethod
    def stacked(cls, cells: Sequence["Cell"], side: str, anchor: str) -> "Cell":
        if len(cells) == 1:
            return cells[0]
        lines = r"\\".join(cell.code for cell in cells)
        code = rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{lines}\end{{tabular}}"
        return cls(code, max(cell.width for cell in cells), sum(cell.lines for cell in cells))


@dataclass(frozen=True)
class Column:
    title: str
    side: str
    cells: Sequence[Cell]
    is_key: bool = False

    @property
    def head(self) -> Cell:
        lines = [piece for line in self.title.split("\n") for piece in textwrap.wrap(line, 14)]
        return Cell.stacked(list(map(Cell.of, lines or [""])), self.side, "b")

    @property
    def width(self) -> float:
        return max(cell.width for cell in (self.head, *self.cells))


def columns_of(frame: pd.DataFrame, digits: int | None) -> list[Column]:
    keys = [name for name in frame.columns if name in KEYS][-1:] or list(frame.columns[:1])
    if "run" in frame:
        keys = list(dict.fromkeys(["run", *keys]))
    return [
        Column(
            title_of(str(name)),
            "r" if text.is_numeric(column) or name == text.DIFFERENCE else "l",
            list(map(Cell.of, text.for_people(column, digits))),
            name in keys,
        )
        for name, column in frame.items()
    ]


def write(columns: Sequence[Column], header: bool) -> str:
    heights = [
        max(cell.lines for cell in row) for row in zip(*(c.cells for c in columns), strict=True)
    ]
    if (
        sum(column.width + 12 for column in columns) <= _PAGE - _INDENT
        and sum(heights) <= 0.8 * _LINES_PER_PAGE
    ):
        return _tabular(columns, range(len(heights)), header)
    layouts = {size: list(_panels(columns, factor)) for size, factor in _SIZES.items()}
    size, panels = min(layouts.items(), key=lambda layout: len(layout[1]))
    tables = [_tabular(panel, rows, header) for rows in _pages(heights) for panel in panels]
    opening = rf"\begingroup\{size}\setlength{{\tabcolsep}}{{{_PADDING}pt}}"
    return (
        f"{opening}\n"
        + "".join(f"\\noindent\n{table}\\par\\medskip\n" for table in tables)
        + "\\endgroup\n"
    )


def write_landscape(columns: Sequence[Column], header: bool, caption: str) -> str:
    """Floats for a landscape page, each with the caption, which is LaTeX already."""
    heights = [
        max(cell.lines for cell in row) for row in zip(*(c.cells for c in columns), strict=True)
    ]
    panels = list(_panels(columns, _SIZES["scriptsize"], _LANDSCAPE))
    floats = [
        f"\\begin{{table}}[!htp]\n\\caption{{{caption}}}\n\\smallskip\n"
        f"{{\\centering\\scriptsize\\setlength{{\\tabcolsep}}{{{_PADDING}pt}}\n"
        f"{_tabular(panel, rows, header)}\\par}}\n\\end{{table}}\n"
        for rows in _pages(heights, _LINES_PER_LANDSCAPE)
        for panel in panels
    ]
    return "\\clearpage\n".join(floats)


def _width(words: str) -> float:
    """A little above Computer Modern's."""
    narrow = sum(word in " .,:;|()[]fijlt-'" for word in words)
    wide = sum(word.isupper() or word in "mw%+=<>&#@" or not word.isascii() for word in words)
    widest = sum(word in "MW" for word in words)
    return 3.6 * narrow + 8 * wide + 2.5 * widest + 5.2 * (len(words) - narrow - wide)


def _panels(columns: Sequence[Column], factor: float, page: int = _PAGE) -> Iterator[list[Column]]:
    widths = [factor * column.width + 2 * _PADDING for column in columns]
    keys = [at for at, column in enumerate(columns) if column.is_key]
    panel: list[int] = []
    for at in range(len(columns)):
        if sum(widths[place] for place in {*panel, *keys, at}) > page and set(panel) - set(keys):
            yield [columns[place] for place in sorted({*panel, *keys})]
            panel = []
        panel.append(at)
    yield [columns[place] for place in sorted({*panel, *keys})]


def _pages(heights: Sequence[int], lines: int = _LINES_PER_PAGE) -> Iterator[range]:
    start = used = 0
    for row, height in enumerate(heights):
        if used + height > lines and row > start:
            yield range(start, row)
            start, used = row, 0
        used += height
    yield range(start, len(heights))


def _tabular(columns: Sequence[Column], rows: range, header: bool) -> str:
    def line(cells: Iterator[Cell]) -> str:
        return " & ".join(cell.code for cell in cells) + r" \\"

    top = [line(column.head for column in columns), r"\midrule"] if header else []
    body = [line(column.cells[row] for column in columns) for row in rows]
    opening = rf"\begin{{tabular}}{{{''.join(column.side for column in columns)}}}"
    return "\n".join([opening, r"\toprule", *top, *body, r"\bottomrule", r"\end{tabular}", ""])
