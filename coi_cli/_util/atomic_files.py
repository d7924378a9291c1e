"""Write a file whole or not at all."""

import os
import shutil
from pathlib import Path
from uuid import uuid4

from coi_cli.errors import CoiError


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A pipe or a device cannot be replaced.
        else:
            _replace(target.resolve(), content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CoiError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".coi-{uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
