"""Keep a name from steering the terminal."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Spell out control characters, as Python would: an escape becomes \\x1b."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
