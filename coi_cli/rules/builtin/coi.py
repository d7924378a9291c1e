"""COI: stop when overfitting indicators agree."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from coi_cli._util.arrays import Flags, Floats, Ints
from coi_cli.rules import grid_values
from coi_cli.rules.protocol import Axes, Block, DataScale, Param, Rule, steps

PAPER_MEMBERS = "gl+p+pq+up+hnr+og"
_SHORT_WINDOW = 11
"""Up to here k * k fits in one byte, and adding shifted copies beats a running count."""


def _window_counts(truth: Flags, k: int) -> Ints:
    """How often `truth` holds in each full window of k points."""
    windows = truth.shape[1] - k + 1
    if k > _SHORT_WINDOW:
        running = np.cumsum(truth, axis=1, dtype=np.int32)
        counts = running[:, k - 1 :].copy()
        counts[:, 1:] -= running[:, :-k]
        return counts
    ones = truth.view(np.int8)
    short_counts = ones[:, :windows].copy()
    for i in range(1, k):
        short_counts += ones[:, i : i + windows]
    return short_counts


def pair_correlations(
    votes: Sequence[Flags], k: int, constant: str
) -> Iterator[tuple[int, int, Floats]]:
    """Two members' positions and their correlation in each full window; 0 without variance."""
    counts = {i: _window_counts(vote, k) for i, vote in enumerate(votes) if vote.any()}
    true = np.arange(1, k)
    inverse_spread = np.concatenate([[0.0], 1 / np.sqrt(true * (k - true)), [0.0]])
    weights = {i: inverse_spread.take(count) for i, count in counts.items()}
    for a, b in combinations(counts, 2):
        both = _window_counts(votes[a] & votes[b], k)
        if both.any():
            correlation = weights[a] * weights[b]
            correlation *= k * both - counts[a] * counts[b]
            if constant == "agree":
                correlation[both == k] = 1.0
            yield a, b, correlation


def agreement(block: Block, votes: Sequence[Flags], k: int, corr: str, constant: str) -> Floats:
    # `corr` changes nothing: ranking true/false values is a linear map, so Spearman is Pearson.
    result = block.blank()
    first = max(k, block.needed_from)
    if result.shape[1] >= first:
        largest = np.zeros_like(result[:, first - 1 :])
        recent = [vote[:, first - k :] for vote in votes]
        for _, _, correlation in pair_correlations(recent, k, constant):
            np.maximum(largest, correlation, out=largest)
        result[:, first - 1 :] = largest
    return result


def _wide(scale: DataScale, given: Axes) -> Axes:
    return {
        "k": sorted({3, 8, *grid_values.windows(scale)}),
        "alpha": steps(0.1, 0.9, 0.1),
        "members": [PAPER_MEMBERS, "gl+p+up+og", "gl+up", "gl+pq+up+og+patience"],
    }


COI = Rule(
    name="coi",
    measures="correlation",
    summary="Correlation of online indicators: two member rules turn true together.",
    formula="the largest correlation of two members' last k true/false values",
    source="Vilares Ferro et al. 2024",
    statistic=agreement,
    params=[
        Param("k", 5, "window length", grid=[5], low=2, high=10_000, counts_points=True),
        Param("alpha", 0.7, "correlation to exceed", grid=steps(0.5, 1, 0.1), low=0, high=1),
        Param("corr", "pearson", "equal on true/false values", choices=["pearson", "spearman"]),
        Param("constant", "zero", "what two all-true windows count as", choices=["zero", "agree"]),
        Param("members", PAPER_MEMBERS, "set their parameters as in gl.alpha=2"),
    ],
    wide=_wide,
    has_members=True,
)
