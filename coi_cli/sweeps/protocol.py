"""What a pruner is. Unlike a rule, it judges a trial against the others of its sweep."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from coi_cli._util.arrays import Array, Flags, Ints
from coi_cli.rules.protocol import Param
from coi_cli.sweeps.trials import Trials

AUTO = 0
"""The value of a parameter that Optuna calls "auto"."""


class Referee(Protocol):
    """A pruner's state in many replays at once. Every argument has one entry for each event."""

    def start(self, replays: Ints, workers: Ints, numbers: Ints) -> None:
        """These workers take up the trials with these numbers."""

    def next_look(self, replays: Ints, workers: Ints, trials: Ints, reported: Ints) -> Ints:
        """The first report, from `reported` on, that it must judge if nothing else happens."""

    def prunes(self, replays: Ints, workers: Ints, trials: Ints, reports: Ints) -> Flags: ...

    def complete(self, replays: Ints, trials: Ints) -> None: ...


@dataclass(frozen=True, eq=False)
class Pruner:
    name: str
    optuna_class: str
    params: Sequence[Param]
    """With Optuna's names and defaults. A share such as 5% is one of the sweep's last step."""
    referee: Callable[[Trials, Mapping[str, Array], int], Referee]
    """Takes the sweep, each parameter's value in each replay, and the number of workers."""
    words: str
    """What it does, with a place for each parameter."""
