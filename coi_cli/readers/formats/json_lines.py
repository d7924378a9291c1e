"""Large JSON Lines files, a block at a time, so that their records are never all in memory."""

import json
from dataclasses import replace
from typing import Any

import pyarrow as pa

from coi_cli.readers.formats.json_tables import Document, from_records
from coi_cli.readers.source import Source
from coi_cli.readers.table import Table

_LARGE = 2**22


def is_large(source: Source) -> bool:
    """Whether it is long, and has one evaluation or step a line."""
    if not source.gzipped and source.size < _LARGE:
        return False
    try:
        first = json.loads(source.opening.partition("\n")[0])
    except (ValueError, RecursionError):
        return False
    is_record = isinstance(first, dict) and list not in map(type, first.values())
    return (
        is_record
        and "\n{" in source.opening
        and '": [' not in source.opening[:4096]
        and '":[' not in source.opening[:4096]
    )


def read_large(source: Source) -> Table:
    parts: list[dict[str, Any]] = []
    sizes, notices, lines = [], [], 0
    for block in source.blocks(whole_lines_only=source.growing):
        document = Document(
            replace(source, content=block.removesuffix(b"\n"), encoding=None, growing=False), lines
        )
        lines += block.count(b"\n")
        notices += document.notices
        if document.values:
            part = from_records(source.path, document.values, document.line)
            parts.append({name: _compact(part.load(name)) for name in part.names})
            sizes.append(part.rows)

    def load(name: str) -> Any:
        pieces = [part.get(name, pa.nulls(size)) for part, size in zip(parts, sizes, strict=True)]
        kinds = {piece.type for piece in pieces if piece.null_count < len(piece)}
        kind = (
            pa.float64() if kinds <= {pa.float64(), pa.int64()} and pa.float64() in kinds else None
        )
        kind = kind or (kinds.pop() if len(kinds) == 1 else pa.string())
        return pa.chunked_array([piece.cast(kind, safe=False) for piece in pieces], kind)

    names = list(dict.fromkeys(name for part in parts for name in part))
    return Table(
        source.path,
        names,
        sum(sizes),
        load,
        lambda row: f"record {row + 1}",
        notices=tuple(notices),
    )


def _compact(column: Any) -> Any:
    """Whole numbers as such, and other text as a dictionary."""
    if pa.types.is_floating(column.type):
        return column
    try:
        whole = column.cast(pa.int64())
    except pa.ArrowInvalid:
        return column.dictionary_encode()
    return whole if whole.cast(pa.string()).equals(column) else column
