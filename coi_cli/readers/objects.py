"""Histories, lists, arrays and DataFrames, as the files that would hold the same."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from coi_cli.column_names import parse_name
from coi_cli.errors import CoiError
from coi_cli.readers.formats import columnar
from coi_cli.readers.limits import DEEPEST_NESTING
from coi_cli.readers.source import Source
from coi_cli.readers.table import Table

Input = str | os.PathLike[str] | Source | Table


def inputs_in(item: Any, name: tuple[str, ...] = ()) -> Iterator[Input]:
    """Paths stay paths. A run is named by the keys and places that lead to it."""
    label = "/".join(name)
    pandas = sys.modules.get("pandas")
    if isinstance(item, str | os.PathLike):
        yield item
        return
    if pandas and isinstance(item, pandas.DataFrame):
        yield columnar.from_frame(item, label or "DataFrame")
        return
    item = _unwrapped(item)
    if isinstance(item, bytes) or not isinstance(item, Iterable) or len(name) > DEEPEST_NESTING:
        raise CoiError(
            f"Cannot read curves from {type(item).__name__}{f' at {label}' if label else ''}. Pass "
            "paths, DataFrames, histories, lists of validation values, or lists or dicts of these."
        )
    if not isinstance(item, Mapping):
        item = list(item)
    if (log := _as_log(item)) is not None:
        yield Source(Path(label or "history"), content=_as_json(log, label))
        return
    for key, own in item.items() if isinstance(item, Mapping) else enumerate(item, start=1):
        yield from inputs_in(own, (*name, str(key)))


def _unwrapped(item: Any) -> Any:
    """Keras's History, and Hugging Face's Trainer and its state, hold their log in an attribute."""
    item = getattr(item, "state", item) if hasattr(item, "train_dataset") else item
    for attribute in ("history", "log_history"):
        item = getattr(item, attribute, item)
    return item.tolist() if hasattr(item, "tolist") else item


def _is_value(item: Any) -> bool:
    return item is None or isinstance(item, Real) or getattr(item, "ndim", None) == 0


def _is_series(item: Any) -> bool:
    item = _unwrapped(item)
    return isinstance(item, list | tuple) and all(map(_is_value, item))


def _as_log(item: Mapping[Any, Any] | list[Any]) -> Any:
    """What one run's JSON file would hold, or None if this is a collection of runs."""
    if isinstance(item, list):
        if item and all(map(_is_value, item)):
            return {"val_loss": item}
        is_records = item and all(
            isinstance(own, Mapping) and any(map(_is_value, own.values())) for own in item
        )
        if not is_records or any(_is_series(own) for own in item[0].values()):
            return None
        return {"log_history": item} if any("eval_loss" in own for own in item) else item
    named = {key: parse_name(str(key)) for key in item}
    has_series = any(
        _is_series(item[key]) and (own.mode or (not own.key and own.split))
        for key, own in named.items()
    )
    has_sets = item and all(
        own.split and isinstance(item[key], Mapping) for key, own in named.items()
    )
    return item if has_series or has_sets or "log_history" in item else None


def _as_json(log: Any, label: str) -> bytes:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else value.numpy().tolist()

    try:
        return json.dumps(log, default=plain, indent=1).encode()
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise CoiError(
            f"{label or 'The history'} holds something that is no number: {error}."
        ) from error
