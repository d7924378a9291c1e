"""Signs that a printed log's rows are not each of one run's evaluations, once and in order."""

import numpy as np

from coi_cli._util.arrays import Floats

_CONFIRM = "If the log is right as it is, pass `epoch_column='none'`"


def missing_counts(counts: Floats) -> tuple[float, float] | None:
    """The first and last count that are missing where an even pace is first broken by a hole."""
    gaps = np.diff(counts)
    if len(gaps) < 2:
        return None
    pace = np.fmax(np.append(np.nan, gaps[:-1]), np.append(gaps[1:], np.nan))
    holes = np.flatnonzero((gaps >= 2 * pace) & (pace > 0))
    # The first evaluation is often an early one, at step 1 or before training.
    holes = holes[(holes > 0) | (counts[0] > 1)]
    if not len(holes):
        return None
    return counts[holes[0]] + pace[holes[0]], counts[holes[0] + 1] - pace[holes[0]]


def counts_in_words(counter: str, first: float, last: float) -> str:
    return f"{counter}s {first:.15g} to {last:.15g}" if last > first else f"{counter} {first:.15g}"


def about_counter(counter: str, counts: Floats) -> str | None:
    if (np.diff(counts) == 0).any():
        return f"several evaluations share one {counter}, as if several jobs printed. {_CONFIRM}"
    if missing := missing_counts(counts):
        return f"no evaluation was found for {counts_in_words(counter, *missing)}. {_CONFIRM}"
    return None


def about_bar(values: Floats) -> str | None:
    if (np.diff(values) == 0).any():
        return "its progress bar repeats a value, which may be stale"
    return None
