"""Results as a notebook shows them."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from coi_cli.output import text

_MOST_ROWS = 40


def as_html(above: Iterable[str], table: pd.DataFrame, below: Iterable[str], code: str = "") -> str:
    cells = pd.DataFrame({name: text.for_people(column, None) for name, column in table.items()})
    parts = [f"<p><b>{escape(line)}</b></p>" for line in above]
    if code:
        parts.append(f"<pre>{escape(code)}</pre>")
    parts.append(cells.to_html(index=False, max_rows=_MOST_ROWS, border=0))
    return "\n".join([*parts, *(f"<p>{escape(line)}</p>" for line in below)])
