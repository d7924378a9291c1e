"""The public collections, and means that give each collection and each task one voice."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import coi_cli
from coi_cli.curves import Budgets


@dataclass(eq=False)
class Collection:
    name: str
    runs: list
    is_sweeps: bool
    credit: str

    @property
    def groups(self):
        found = {}
        for run in self.runs:
            found.setdefault(run.group, []).append(run)
        return found

    @property
    def weights(self):
        """Each run's share in a mean over runs and then over groups."""
        sizes = Counter(run.group for run in self.runs)
        return np.array([1 / len(sizes) / sizes[run.group] for run in self.runs])


def read_collections(data):
    """Every run gets its budget: its own, or else the length of its group's longest run."""
    folder, found = data / "collections", []
    for row in pd.read_csv(folder / "index.csv").itertuples():
        curves = coi_cli.read_curves(folder / row.file)
        budgets = Budgets.learn(curves)
        runs = budgets.given_to(curves)
        credit = f"{row.credit}; {row.source}; {row.licence}"
        found.append(Collection(row.name, runs, row.sweeps, credit))
    return found


def sample(collection, seed, fewest=40, most=400):
    """At most about `most` runs, spread evenly over the groups."""
    random, groups = np.random.default_rng(seed), collection.groups
    each = max(fewest, most // len(groups))
    runs = [own[at] for own in groups.values() for at in random.permutation(len(own))[:each]]
    return replace(collection, runs=runs)


def thinned(run, every):
    """As if it had been evaluated less often."""
    own = slice(every - 1, None, every)
    budget = max(1, run.plan.budget // every)
    return replace(run, val=run.val[own], train=None, epoch=run.epoch[own]).planned(budget=budget)
