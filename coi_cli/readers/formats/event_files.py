"""TensorBoard event files, read without TensorFlow.

A record is an 8-byte length, a 4-byte checksum, an Event message and another checksum.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.errors import CoiError, import_extra
from coi_cli.readers.source import Source

_HEADER, _FOOTER = 12, 4
_LARGEST_RECORD = 2**31
_TENSOR_TYPES = {1: "<f4", 2: "<f8", 3: "<i4", 9: "<i8", 19: "<f2"}


def read_scalars(source: Source) -> tuple[dict[str, Floats], list[str]]:
    """Each tag's steps, values and wall times, and notices."""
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
    return {tag: np.array(rows).T for tag, rows in scalars.items()}, notices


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
