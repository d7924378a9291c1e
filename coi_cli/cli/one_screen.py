"""An answer that fits one screen: a headline, lines to paste, a table and the weightiest notes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from coi_cli._util.wording import count
from coi_cli.cli import console
from coi_cli.cli.console import paragraph
from coi_cli.cli.results import Output
from coi_cli.notices import Weight, weightiest_first

if TYPE_CHECKING:
    import pandas as pd

_LINES = 24
_FEWEST_ROWS = 3
_TABLE_FRAME = 4
"""The lines of a table's header, and the blank one above it."""


def show(
    out: Output,
    table: "pd.DataFrame",
    headline: str,
    snippet: str,
    below: Sequence[str],
    notices: Sequence[str],
) -> None:
    """What does not fit is left out in this order: asides, the lower rows, and then caveats."""

    def height(text: str) -> int:
        return paragraph(text).count("\n") + 1

    room = _LINES - height(headline) - _TABLE_FRAME - min(len(table), _FEWEST_ROWS)
    room -= len(snippet.splitlines()) + bool(snippet) + sum(map(height, below)) + 2
    rows, notes = min(len(table), _FEWEST_ROWS), []
    ordered = [] if console.quiet else weightiest_first(notices)
    for is_aside in (False, True):
        for notice in ordered:
            if (notice.weight == Weight.ASIDE) == is_aside and height(f"Note: {notice}") <= room:
                notes.append(notice)
                room -= height(f"Note: {notice}")
        more_rows = max(0, min(room, len(table) - rows))
        rows, room = rows + more_rows, room - more_rows
    hidden = len(ordered) - len(notes)
    more = "--details shows every row with its setting"
    more += f", and {count(hidden, 'more note')}." if hidden else "."
    out.show(
        table.head(rows), above=[headline], verbatim=snippet, below=[*below, more], notices=notes
    )
