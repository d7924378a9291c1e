"""Imports run one way, and the public surface is what it says."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

from helpers import ROOT

import coi_cli

PACKAGE = ROOT / "coi_cli"


def imports():
    """What each top-level part of the package imports: other parts, and libraries."""
    found = {}
    for path in PACKAGE.rglob("*.py"):
        own = found.setdefault(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), set())
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = ".".join(filter(None, [getattr(node, "module", ""), alias.name]))
                    own.add(name.removeprefix("coi_cli.").partition(".")[0])
    return {part: used - {part} for part, used in found.items()}


def test_imports_have_no_cycle_and_libraries_stay_in_their_layer():
    graph = imports()
    TopologicalSorter(graph).prepare()
    assert {part for part, used in graph.items() if "typer" in used} == {"cli"}
    assert {part for part, used in graph.items() if "rich" in used} == {"cli", "output"}
    assert graph["rules"].isdisjoint({"pandas", "pyarrow", "readers", "files", "pathlib"})


def test_every_public_name_exists_and_is_in_the_manual():
    manual = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [n for n in coi_cli.__all__ if not (getattr(coi_cli, n) and n in manual)] == []


def test_help_loads_no_heavy_library():
    program = "import sys, coi_cli.cli; print(*{'numpy', 'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b""
