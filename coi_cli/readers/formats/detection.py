"""Tell a file's format from its first bytes, so that it is parsed once."""

import re
from enum import Enum, auto

from coi_cli.readers.formats import columnar, json_tables
from coi_cli.readers.formats.delimited import Recogniser, read_delimited
from coi_cli.readers.source import Source
from coi_cli.readers.table import Table

_JSON = re.compile(r"""\s*(?:(?://|#|```).*\s+)*(?:\{\s*["'}]|\[\s*(?:[{\[\]"]|[-\d.]+\s*,))""")
# A small 8-byte length, its checksum, and then the tag of an event's wall time.
_EVENTS = re.compile(rb"(?s).{3}\0{5}.{4}\x09")


class Format(Enum):
    PARQUET = auto()
    SQLITE = auto()
    EVENTS = auto()
    JSON = auto()
    DELIMITED = auto()


def detect(source: Source) -> Format:
    head = source.head
    if head.startswith(b"PAR1"):
        return Format.PARQUET
    if head.startswith(b"SQLite format 3\0"):
        return Format.SQLITE
    if _EVENTS.match(head) or (not head and "tfevents" in source.path.name):
        return Format.EVENTS
    return Format.JSON if _JSON.match(source.opening[:4096]) else Format.DELIMITED


def read_table(source: Source, kind: Format, recognises: Recogniser) -> Table:
    if kind is Format.PARQUET:
        return columnar.read_parquet(source)
    if kind is Format.JSON:
        return json_tables.to_table(json_tables.Document(source))
    return read_delimited(source, recognises)
