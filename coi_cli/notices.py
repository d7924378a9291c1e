"""What a result says beside its figures."""

from collections.abc import Iterable
from enum import IntEnum


class Weight(IntEnum):
    ASIDE = 0
    """How the input was read, or something else to try."""
    CAVEAT = 1
    """The figures are right, but easily misread."""
    WARNING = 2
    """The answer itself may be wrong."""


class Notice(str):
    """A sentence for the user. It is a string, with a kind and a weight for code to go by."""

    kind: str
    weight: Weight

    def __new__(cls, text: str, kind: str = "reading", weight: Weight = Weight.ASIDE) -> "Notice":
        notice = super().__new__(cls, text)
        notice.kind, notice.weight = kind, weight
        return notice


UNFINISHED_WRITE = "unfinished write"
"""The kind of notice that a growing log's last line draws, until the job has written it whole."""
EXAMPLE_LINE = "example line"
"""The kind that shows what was read from one line of a printed log."""


def as_notices(texts: Iterable[str | None]) -> list[Notice]:
    """Each one once. Plain text becomes an aside on reading."""
    distinct = dict.fromkeys(filter(None, texts))
    return [text if isinstance(text, Notice) else Notice(text) for text in distinct]


def weightiest_first(texts: Iterable[str | None]) -> list[Notice]:
    return sorted(as_notices(texts), key=lambda notice: -notice.weight)


def caveat(kind: str, text: str) -> Notice:
    return Notice(text, kind, Weight.CAVEAT)


def warning(kind: str, text: str) -> Notice:
    return Notice(text, kind, Weight.WARNING)


def half_written(where: object, what: str) -> Notice:
    return Notice(f"{where}: left out a half-written last {what}.", UNFINISHED_WRITE)
