"""The error that bad input raises, and the checks that raise it.

Errors and notices name a parameter as Python does, in backticks: `val` or `on_restart='split'`.
The command line spells those as its flags.
"""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from coi_cli._util.wording import listing


class CoiError(ValueError):
    """Bad usage or input. The message gives the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest one, then the choices."""
    by_lowercase = {choice.lower(): choice for choice in known}
    nearest = get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.5)
    hint = f"Did you mean '{by_lowercase[nearest[0]]}'? " if nearest else ""
    return f"{hint}Choose from: {listing(by_lowercase.values(), most=16)}."


def require_choice(what: str, value: str, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        raise CoiError(f"Unknown {what} '{value}'. {suggest(str(value), choices)}")


def require(holds: object, what: str, constraint: str, value: object) -> None:
    if not holds:
        raise CoiError(f"{what} must be {constraint}, got {value}.")


def missing_extra(module: str, extra: str, purpose: str) -> CoiError:
    return CoiError(
        f"{purpose} needs {module}, which is not installed. In coi's source folder, "
        f'run: pip install ".[{extra}]" (the extra coi-cli[{extra}]).'
    )


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_extra(module.partition(".")[0], extra, purpose) from error
