"""A program written against a release keeps working. `surface.py` says how a record is made."""

import json

import pytest
import surface
from helpers import FIXTURES, needs

RECORDS = [json.loads(path.read_text()) for path in sorted(FIXTURES.glob("surface_*.json"))]
every_release = pytest.mark.parametrize("record", RECORDS, ids=range(len(RECORDS)))
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def broken_calls(released, current):
    """The released parameters that are gone, moved or have another default."""
    broken = [own for own in released if own not in current]
    positional = [own for own in released if own[1] in BY_POSITION]
    return broken + [own for own, now in zip(positional, current, strict=False) if own != now]


def test_the_comparison_notices_a_break():
    released = surface.signature(lambda a, b=1, *, c=2: 0)
    assert not broken_calls(released, surface.signature(lambda a, b=1, d=0, *, e=0, c=2: 0))
    for changed in (lambda a, d=0, b=1, *, c=2: 0, lambda a, b=1: 0, lambda a, b=1, *, c=3: 0):
        assert broken_calls(released, surface.signature(changed))


@every_release
def test_names_signatures_and_attributes(record):
    current = surface.library()
    for name, released in record["library"].items():
        assert not broken_calls(released["signature"] or [], current[name]["signature"] or []), name
        for member, signature in released["members"].items():
            now = current[name]["members"][member]
            assert not broken_calls(signature or [], now or []), (name, member)


@every_release
@pytest.mark.parametrize("framework", surface.CALLBACKS)
def test_callbacks(record, framework, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    current = surface.signature(needs(f"coi_cli.live.{framework}").CoiStopping)
    # These defaults are advice, not interface: the rule is auto, and a stop explains itself.
    advice = {name: default for name, _, default in current if name in ("rule", "verbose")}
    released = [
        [name, kind, advice.get(name, default)]
        for name, kind, default in record["callbacks"][framework]
    ]
    assert not broken_calls(released, current)


@every_release
def test_flags(record):
    current = surface.flags()
    for command, released in record["flags"].items():
        assert set(released) <= set(current[command]), command


@every_release
def test_columns_keep_their_names_and_places(record, coi, monkeypatch):
    monkeypatch.chdir(surface.SAMPLES)
    for words, released in record["columns"].items():
        assert list(coi(*words.split()).table)[: len(released)] == released, words
