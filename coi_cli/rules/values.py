"""Parameter values as text: one value, a list (2/5/8) or an inclusive range (1:5:0.5)."""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

from coi_cli.errors import CoiError, require, require_choice
from coi_cli.rules.protocol import WARMUP, Param, Value

MOST_SETTINGS = 100_000
_LARGEST_WHOLE = 10**12


def parse_values(owner: str, param: Param, text: str) -> tuple[Value, ...]:
    what = f"{owner}: {param.name}"
    items = [item.strip() for part in text.split("/") for item in _expand(what, part)]
    return in_grid_order(_parse_value(what, param, item) for item in items)


def in_grid_order(values: Iterable[Value]) -> tuple[Value, ...]:
    """Distinct values: numbers ascending, then percentages, then words as they came."""

    def place(value: Value) -> tuple[int, float]:
        if not isinstance(value, str):
            return 0, value
        return (1, float(value[:-1])) if value.endswith("%") else (2, 0)

    return tuple(sorted(dict.fromkeys(values), key=place))


def is_share(param: Param, value: Value) -> bool:
    return param.counts_points and isinstance(value, str)


def in_points(param: Param, value: Value, budget: int) -> Value:
    """A share of the budget as whole points. A warm-up ends within it, and a wait lasts it out."""
    if not is_share(param, value):
        return value
    points = Fraction(str(value).removesuffix("%")) / 100 * budget
    whole = math.floor(points) if param is WARMUP else math.ceil(points)
    return int(min(max(whole, param.low), param.high))


def format_value(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _expand(what: str, text: str) -> list[str]:
    if ":" not in text:
        return [text]
    bounds = [_number(what, part.strip().removesuffix("%")) for part in text.split(":")]
    require(len(bounds) in (2, 3), what, "a range first:last:step", text)
    first, last, step = (Decimal(repr(bound)) for bound in [*bounds, 1][:3])
    require(step > 0 and first <= last, what, "a range first:last:step that rises", text)
    if (last - first) / step >= MOST_SETTINGS:
        raise CoiError(
            f"{what}={text} passes the limit of {MOST_SETTINGS:,} settings. Use a larger step."
        )
    unit = "%" if "%" in text else ""
    return [f"{first + i * step}{unit}" for i in range(int((last - first) / step) + 1)]


def _number(what: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    require(math.isfinite(number), what, "a finite number", repr(text))
    return number


def _parse_value(what: str, param: Param, text: str) -> Value:
    if isinstance(param.default, bool):
        require(text.lower() in ("true", "false"), what, "true or false", repr(text))
        return text.lower() == "true"
    if isinstance(param.default, str):
        if param.choices:
            require_choice(f"value for {what}", text.lower(), param.choices)
        return text.lower().replace(" ", "")
    if param.counts_points and text.endswith("%"):
        share = _number(what, text[:-1])
        require(0 <= share <= 100, what, "from 0% to 100%", text)
        require(share > 0 or param.low <= 0, what, "above 0%", text)
        return f"{format_value(share)}%"
    number = _number(what, text)
    require(number >= param.low, what, f"at least {param.low:g}", text)
    require(number <= param.high, what, f"at most {param.high:g}", text)
    if isinstance(param.default, float):
        return number
    whole = number.is_integer() and abs(number) <= _LARGEST_WHOLE
    require(whole, what, "a whole number up to 1e12", text)
    return int(number)
