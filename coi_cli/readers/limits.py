"""Limits on input, set well above real use. docs/logs.md states them."""

MOST_ROWS = 500_000_000
MOST_TEXT_BYTES = 2**30
LONGEST_LINE = 2**20
DEEPEST_NESTING = 32
