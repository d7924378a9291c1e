"""Describe what programs may rely on: names, signatures, attributes, flags and output columns.

To record a release, run from its checkout:

    python tests/surface.py > tests/fixtures/surface_COMMIT.json
"""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import typer.main

import coi_cli
from coi_cli.cli import app

SAMPLES = Path(__file__).parent.parent / "sample_curves"
CALLBACKS = ("keras", "lightning", "huggingface")
# Users get these from a function and never build them, so their constructors are not public.
RESULTS = ("Curves", "Evaluation", "Policy", "Records", "Tuning", "Sweep", "Status", "Explanation")
TABLES = [
    *("evaluate", "evaluate --per-run", "evaluate --by group", "evaluate --wide"),
    *("evaluate --against patience", "explain --format tsv", "tune", "tune --per-run"),
    *("tune --by group", "runs", "runs --join settings.csv", "convert"),
    *("tune --against patience", "status --budget 300", "sweep --group-column none"),
    "sweep --group-column none --per-trial",
]
COMMANDS = [f"{words} small.csv" for words in TABLES] + ["rules", "rules coi"]


def signature(function):
    """Each parameter's name, kind and default."""
    return [
        [own.name, own.kind.name, repr(own.default) if is_plain(own.default) else None]
        for own in inspect.signature(function).parameters.values()
    ]


def is_plain(value):
    return value is None or isinstance(value, bool | int | float | str | tuple)


def members(kind):
    """Public attributes, with the signatures of those that are methods."""
    names = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())} - set(dir(ValueError))
    found = {name: getattr(kind, name, None) for name in sorted(names) if name[0] != "_"}
    return {name: signature(own) if inspect.isroutine(own) and callable(own) else None
            for name, own in found.items()}  # fmt: skip


def library():
    found = {}
    for name in coi_cli.__all__:
        value = getattr(coi_cli, name)
        is_called = callable(value) and name not in (*RESULTS, "CoiError")
        found[name] = {
            "signature": signature(value) if is_called else None,
            "members": members(value) if inspect.isclass(value) else {},
        }
    return found


def flags(command=None, words="coi"):
    command = command or typer.main.get_command(app)
    found = {words: sorted(n for own in command.params for n in own.opts if n.startswith("-"))}
    for name, inner in getattr(command, "commands", {}).items():
        found |= flags(inner, f"{words} {name}")
    return found


def columns(words):
    command = [sys.executable, "-m", "coi_cli", *words.split()]
    done = subprocess.run(command, cwd=SAMPLES, capture_output=True, text=True, check=True)
    return done.stdout.partition("\n")[0].split("\t")


if __name__ == "__main__":
    callbacks = {
        name: signature(__import__(f"coi_cli.live.{name}", fromlist=["CoiStopping"]).CoiStopping)
        for name in CALLBACKS
    }
    tables = {words: columns(words) for words in COMMANDS}
    record = {"library": library(), "callbacks": callbacks, "flags": flags(), "columns": tables}
    parts = (
        f' "{part}": {{\n'
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in own.items())
        for part, own in record.items()
    )
    print("{\n" + "\n },\n".join(parts) + "\n }\n}")
