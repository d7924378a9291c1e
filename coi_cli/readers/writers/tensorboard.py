"""TensorBoard event files, read without TensorFlow.

A record is an 8-byte length, a 4-byte checksum, an Event message and another checksum.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coi_cli.column_names import SPLITS, normalise
from coi_cli.errors import CoiError, import_extra
from coi_cli.readers.assembly.series import Owner, Series
from coi_cli.readers.formats.detection import Content
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.source import Source

_HEADER, _FOOTER = 12, 4
_WALL_TIME_FIELD = b"\x09"
_LARGEST_RECORD = 2**31
_TENSOR_TYPES = {1: "<f4", 2: "<f8", 3: "<i4", 9: "<i8", 19: "<f2"}


def is_event_file(source: Source) -> bool:
    head = source.head
    if not head:
        return "tfevents" in source.path.name
    return head[3:8] == bytes(5) and head[_HEADER : _HEADER + 1] == _WALL_TIME_FIELD


def read(content: Content, options: ReadOptions) -> list[Series] | None:
    source = content.source
    if not is_event_file(source):
        return None
    protos = import_extra("tensorboardX.proto.event_pb2", "tensorboard", f"Reading {source.name}")
    from google.protobuf.message import DecodeError

    scalars: dict[str, list[tuple[float, float, float]]] = {}
    notices: list[str] = []
    try:
        for record in _records(source, notices):
            event = protos.Event.FromString(record)
            for value in event.summary.value:
                number = _scalar(value)
                if number is not None:
                    scalars.setdefault(value.tag, []).append((event.step, number, event.wall_time))
    except (DecodeError, ValueError) as error:
        raise CoiError(
            f"{source.name} is a damaged event file ({error}). Copy it again."
        ) from error

    folder = source.path.parent
    owner, prefix = Owner(folder, secondary=True), ""
    if _names_a_split(folder, list(scalars)):
        owner, prefix = Owner(folder.parent, secondary=True), f"{folder.name.rpartition('_')[2]}/"
    columns = {tag: np.array(rows).T for tag, rows in scalars.items()}
    return [
        Series(owner, prefix + tag, steps, values, stamps, notices=notices)
        for tag, (steps, values, stamps) in columns.items()
    ]


def _names_a_split(folder: Path, tags: list[str]) -> bool:
    """Keras and CatBoost write to train/ and validation/; PyTorch's add_scalars to Loss_val/."""
    start, _, last = folder.name.rpartition("_")
    if last.lower() not in SPLITS:
        return False
    if start:
        return all(normalise(tag) == normalise(start) for tag in tags)
    # A run that happens to be in a folder named train has both splits in its own tags.
    own = {SPLITS[word] for tag in tags for word in normalise(tag).split() if word in SPLITS}
    return own <= {SPLITS[last.lower()]}


def _records(source: Source, notices: list[str]) -> Iterator[bytes]:
    """One at a time, since images and graphs can make the file far larger than its scalars."""
    with source.open() as file:
        while header := file.read(_HEADER):
            length = struct.unpack_from("<Q", header.ljust(_HEADER, b"\0"))[0]
            if length > _LARGEST_RECORD:
                raise ValueError("a record has an impossible length")
            body = file.read(length + _FOOTER)
            if len(body) < length + _FOOTER:
                notices.append(f"{source.name}: left out a half-written last record.")
                return
            yield body[:length]


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if tensor.dtype not in _TENSOR_TYPES or any(dim.size != 1 for dim in tensor.tensor_shape.dim):
        return None
    numbers = np.frombuffer(tensor.tensor_content, _TENSOR_TYPES[tensor.dtype]).tolist()
    numbers = numbers or [*tensor.float_val, *tensor.double_val, *tensor.int_val]
    return float(numbers[0]) if numbers else None
