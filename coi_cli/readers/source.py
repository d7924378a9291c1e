"""One input file, or piped bytes."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO

from coi_cli.errors import CoiError
from coi_cli.readers.limits import LONGEST_LINE, MOST_TEXT_BYTES

STDIN_NAME = "stdin"
_GZIP = b"\x1f\x8b"
_HEAD_BYTES, _BLOCK_BYTES = 2**16, 2**20


class NotALogError(CoiError):
    """The file is sound but holds no curves, so a folder scan passes over it."""


class NoPointsYetError(CoiError):
    """The log has no validation values, which is normal for a job that has just started."""


class NoColumnYetError(NoPointsYetError):
    """Nor has it the column, which some writers add with its first value."""


class ScheduleOnlyError(NoColumnYetError, NotALogError):
    """It has only steps and learning rates: the start of a log, or no log at all."""


class BadJsonError(CoiError):
    """It starts as JSON and does not go on so."""


class NoCurveError(NoPointsYetError, NotALogError):
    """It is text that prints no curve, or none yet."""


@dataclass(eq=False)
class Source:
    path: Path
    encoding: str | None = None
    content: bytes | None = None
    """The bytes, when they came through a pipe."""
    growing: bool = False
    """A job is still writing it, so a last line with no line end is not finished."""
    skips_torn: bool = False
    """Pass over a row that a crash cut short and a resumed job wrote on from."""

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        _, dot, suffix = self.path.name.lower().removesuffix(".gz").rpartition(".")
        return dot and dot + suffix

    @cached_property
    def gzipped(self) -> bool:
        return self._stored_head.startswith(_GZIP)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, unpacked: enough to tell the format."""
        return self._read(_HEAD_BYTES) if self.gzipped else self._stored_head

    @cached_property
    def opening(self) -> str:
        """The first bytes as text, for telling formats apart."""
        with self._decoding() as encoding:
            return self.head.decode(encoding, errors="replace")

    @cached_property
    def data(self) -> bytes:
        if len(self.head) < _HEAD_BYTES:
            return self.head
        plain_file = self.content is None and not self.gzipped
        too_large = plain_file and self.path.stat().st_size > MOST_TEXT_BYTES
        data = b"" if too_large else self._read(MOST_TEXT_BYTES + 1)
        if too_large or len(data) > MOST_TEXT_BYTES:
            raise CoiError(
                f"{self.name} passes the limit of {MOST_TEXT_BYTES >> 30} GiB for one log. "
                "Split it, or save it as Parquet."
            )
        return data

    @cached_property
    def text(self) -> str:
        with self._decoding() as encoding:
            if not self.growing:
                return self.data.decode(encoding)
            text = codecs.getincrementaldecoder(encoding)().decode(self.data)
            return text if text.rstrip().endswith(("}", "]")) else text[: text.rfind("\n") + 1]

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.content is None else len(self.content)

    def blocks(self, whole_lines_only: bool = False) -> Iterator[bytes]:
        """The text as UTF-8, in pieces of whole lines. The middle of an endless line is cut out."""
        with self.open() as file, self._decoding() as encoding:
            chunks: Iterator[bytes] = iter(partial(file.read, _BLOCK_BYTES), b"")
            if self.encoding:
                chunks = map(str.encode, codecs.iterdecode(chunks, encoding, errors="replace"))
            rest = b""
            for chunk in chunks:
                text = rest + chunk
                end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
                rest = text[end:][:LONGEST_LINE]
                if end:
                    yield text[:end]
            if rest and not whole_lines_only:
                yield rest

    def lines(self) -> Iterator[str]:
        """The text as a stream, for a file of any size."""
        with self.open() as file, self._decoding() as encoding:
            yield from io.TextIOWrapper(file, encoding)

    @contextmanager
    def _decoding(self) -> Iterator[str]:
        try:
            yield self.encoding or "utf-8-sig"
        except LookupError as error:
            raise CoiError(f"Unknown `encoding` '{self.encoding}'. Try cp1252.") from error
        except UnicodeError as error:
            raise CoiError(
                f"{self.name} is not {self.encoding or 'UTF-8'} text ({error}). If it is text, "
                "name its encoding, as in `encoding='utf-16'` or `encoding='cp1252'`. If it is a "
                "pickle, save it as CSV."
            ) from error

    def release(self) -> None:
        """Forget the file's text, so that a long scan holds one file at a time."""
        for cached in ("_stored_head", "head", "opening", "data", "text"):
            self.__dict__.pop(cached, None)

    @contextmanager
    def open(self) -> Iterator[IO[bytes] | gzip.GzipFile]:
        """The bytes as a stream, unpacked."""
        try:
            with self._open_stored() as stored:
                yield gzip.GzipFile(fileobj=stored) if self.gzipped else stored
        except (OSError, EOFError, zlib.error) as error:
            raise CoiError(f"Cannot read {self.name}: {error}. Copy the file again.") from error

    def _read(self, most: int) -> bytes:
        with self.open() as file:
            return file.read(most)

    @cached_property
    def _stored_head(self) -> bytes:
        with self._open_stored() as stored:
            return stored.read(_HEAD_BYTES)

    def _open_stored(self) -> IO[bytes]:
        try:
            return self.path.open("rb") if self.content is None else io.BytesIO(self.content)
        except OSError as error:
            raise CoiError(f"Cannot read {self.name}: {error.strerror}. Check the path.") from error


def is_torn_only(torn: int, sound: int) -> bool:
    """Whether so few rows are malformed that crashes, and not the format, explain them."""
    return sound >= 2 and torn <= 1 + sound // 10
