"""The header of everything that coi stores as JSON: a format's name and its version."""

from collections.abc import Mapping
from typing import Any

from coi_cli.errors import CoiError


def check_version(data: Any, name: str, newest: int, what: str, remedy: str) -> None:
    if not isinstance(data, Mapping) or data.get("format") != name:
        raise damaged(what, f'it does not say "format": "{name}"', remedy)
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise damaged(what, f"its version is {version!r}", remedy)
    if version > newest:
        raise CoiError(
            f"{what} has format version {version}, from a newer coi; this one reads up to "
            f"version {newest}. Upgrade coi."
        )


def damaged(what: str, cause: str, remedy: str) -> CoiError:
    return CoiError(f"{what} is damaged or not coi's ({cause}). {remedy}")
