"""Load a user's own rules from a Python file."""

import runpy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from coi_cli._util.arrays import Floats
from coi_cli.errors import CoiError
from coi_cli.rules.protocol import Block, Rule
from coi_cli.rules.registry import BUILT_IN, register_rule


def load_plugin(path: Path) -> list[str]:
    """Run the file, register every `Rule` at its top level, and return their names."""
    if not path.is_file():
        raise CoiError(f"Plugin {path} does not exist. Pass the path of a Python file.")
    try:
        namespace = runpy.run_path(str(path))
    except Exception as error:
        raise CoiError(f"Plugin {path} failed: {type(error).__name__}: {error}") from error
    rules = [item for item in namespace.values() if isinstance(item, Rule) and item not in BUILT_IN]
    if not rules:
        raise CoiError(f"Plugin {path} defines no rule. Assign a coi_cli.Rule to a top-level name.")
    return [register_rule(_guarded(rule, path)).name for rule in rules]


def _guarded(rule: Rule, path: Path) -> Rule:
    def statistic(block: Block, *inputs: Any, **shape: Any) -> Floats:
        try:
            values = np.asarray(rule.statistic(block, *inputs, **shape), dtype=float)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise CoiError(f"Rule {rule.name} in {path} failed: {cause}") from error
        if values.shape != block.val.shape:
            raise CoiError(
                f"Rule {rule.name} in {path} returned shape {values.shape}. "
                f"It must return one value per run and point, here {block.val.shape}."
            )
        return values

    return replace(rule, statistic=statistic)
