"""Each rule as docs/method.md words it: one point at a time, in plain Python.

A function takes the history up to a point, and says whether the rule is true there.
"""

import math
from itertools import combinations
from statistics import correlation

TOLERANCE = 1e-10


def above(value, alpha):
    return value > alpha + TOLERANCE


def rise(excess, base):
    if base == 0:
        return 0 if excess == 0 else math.inf
    return excess / abs(base)


def _loss(v):
    return 100 * rise(v[-1] - min(v), min(v))


def _progress(t, k, scale):
    window = t[-k:]
    if len(window) < k or any(map(math.isnan, window)):
        return math.nan
    return scale * rise(sum(x - min(window) for x in window) / k, min(window))


def mne(v, t, m):
    return len(v) >= m


def never(v, t):
    return False


def gl(v, t, alpha):
    return len(v) >= 2 and above(_loss(v), alpha)


def p(v, t, k, alpha, scale=100):
    return _progress(t, k, scale) < alpha - TOLERANCE


def pq(v, t, k, alpha, scale=100):
    loss, progress = _loss(v), _progress(t, k, scale)
    if math.isnan(progress) or (math.isinf(loss) and math.isinf(progress)):
        return False
    if loss <= TOLERANCE:
        return above(0, alpha)
    return progress <= TOLERANCE or above(loss / progress, alpha)


def up(v, t, s, k):
    return len(v) > s * k and all(v[-1 - j * k] > v[-1 - (j + 1) * k] for j in range(s))


def hnr(v, t, k, alpha, absolute=False, scale=1):
    if len(t) < k + 3:
        return False
    window = range(len(t) - 1 - k, len(t) - 1)
    bends = [t[i] - 2 * t[i - 1] + t[i - 2] for i in window]
    level = abs(sum(t[i] for i in window))
    return level != 0 and above(scale * sum(map(abs, bends) if absolute else bends) / level, alpha)


def og(v, t, alpha):
    if len(v) < 2 or math.isnan(t[-1]):
        return False
    gaps = [abs(a - b) for a, b in zip(t, v, strict=True) if not math.isnan(a)]
    return above(gaps[-1] - min(gaps), alpha)


def patience(v, t, n, min_delta=0, relative=False, style="keras"):
    best, waited = v[0], 0
    for value in v[1:]:
        improved = value < best - (min_delta * abs(best) if relative else min_delta)
        waited = 0 if improved else waited + 1
        if improved or style == "hf":
            best = min(best, value)
    return waited >= n


def coi(v, t, k, alpha, members, constant="zero"):
    if len(v) < k:
        return False
    windows = [
        [int(is_true(name, own, v[:e], t[:e])) for e in range(len(v) - k + 1, len(v) + 1)]
        for name, own in members.items()
    ]
    largest = 0
    for a, b in combinations(filter(any, windows), 2):
        if not all(a) and not all(b):
            largest = max(largest, correlation(a, b))
        elif all(a) and all(b) and constant == "agree":
            largest = 1
    return above(largest, alpha)


RULES = {rule.__name__: rule for rule in (mne, never, gl, p, pq, up, hnr, og, patience, coi)}


def is_true(name, params, v, t):
    own = {key: value for key, value in params.items() if key not in ("every", "warmup")}
    allowed = len(v) > params.get("warmup", 0) and len(v) % params.get("every", 1) == 0
    return allowed and RULES[name](v, t, **own)


def stop(name, params, v, t):
    return next((e for e in range(1, len(v) + 1) if is_true(name, params, v[:e], t[:e])), None)
