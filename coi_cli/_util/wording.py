"""Small pieces of wording that messages share."""

import re
from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listing(names: Iterable[str], most: int = 3) -> str:
    names = list(names)
    shown = ", ".join(name if len(name) <= 120 else name[:120] + "..." for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def encodable(text: str) -> str:
    """Spell out what no output could encode, such as a file name's bytes that are not UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


def hours_in_words(hours: float, gpus: int) -> str | None:
    """None if they are unknown, or too few to show."""
    unit = "GPU hours" if gpus > 1 else "hours"
    return f"{hours:,.{1 if hours >= 1 else 3}f} {unit}" if hours >= 0.0005 else None


def natural_order(name: str) -> str:
    """A key that sorts trial-9 before trial-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
