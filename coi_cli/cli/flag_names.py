"""Spell the parameters that the library's messages name as the flags that set them."""

import ast
import re
import shlex
from functools import cache
from typing import Any

import typer.main

APPS: list[typer.Typer] = []
"""The commands whose flags a message may name."""
_MENTION = re.compile(r"""`([a-z_]+)(?:=('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\d.]+|True))?`""")


def with_flags(message: str) -> str:
    return _MENTION.sub(_as_flag, message)


def _as_flag(mention: re.Match[str]) -> str:
    name, value = mention.groups()
    if name not in _flags():
        return mention[0]
    if value in (None, "True"):
        return _flags()[name]
    try:
        return f"{_flags()[name]} {shlex.quote(str(ast.literal_eval(value)))}"
    except (SyntaxError, ValueError):  # A user's own text, which only looked like a mention.
        return mention[0]


@cache
def _flags() -> dict[str, str]:
    """Each flag, by the name of its parameter and by its own."""
    found: dict[str, str] = {}
    commands: list[Any] = [typer.main.get_command(app) for app in APPS]
    for command in commands:
        commands.extend(getattr(command, "commands", {}).values())
        for parameter in command.params:
            if (flag := parameter.opts[0]).startswith("--"):
                found[parameter.name] = found[flag[2:].replace("-", "_")] = flag
    return found
