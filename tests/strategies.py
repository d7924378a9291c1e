"""Curves with ties, zeros, negatives and gaps, and settings that fire on them."""

import math

from hypothesis import strategies as st

_values = st.sampled_from([0.0, 1.0, 1.0, 2.0, -1.0, 10.0, 10.2]) | st.integers(-300, 3000).map(
    lambda n: n / 100
)


@st.composite
def curves(draw, longest=24):
    size = draw(st.integers(2, longest))
    val = draw(st.lists(_values, min_size=size, max_size=size))
    train = draw(st.lists(_values, min_size=size, max_size=size))
    for gap in draw(st.sets(st.integers(1, size - 1), max_size=2)):
        train[gap] = math.nan
    return val, train


def _params(**choices):
    gates = {"every": st.sampled_from([1, 2, 3]), "warmup": st.sampled_from([0, 1, 5])}
    own = {name: st.sampled_from(values) for name, values in choices.items()}
    return st.fixed_dictionaries(own, optional=gates)


PARAMS = {
    "mne": _params(m=[1, 2, 7, 30]),
    "never": _params(),
    "gl": _params(alpha=[0, 2, 100, 500]),
    "p": _params(k=[2, 3, 5], alpha=[0, 5, 50, 400], scale=[100, 1000]),
    "pq": _params(k=[2, 3, 5], alpha=[0, 0.5, 2, 20], scale=[100, 1000]),
    "up": _params(s=[1, 2, 3], k=[1, 2, 5]),
    "hnr": _params(k=[1, 2, 5], alpha=[-1, 0, 1, 5], absolute=[False, True], scale=[1, 100]),
    "og": _params(alpha=[0, 0.2, 1, 9]),
    "patience": _params(
        n=[1, 2, 4], min_delta=[0, 0.1, 1], relative=[False, True], style=["keras", "hf"]
    ),
}
_members = st.lists(st.sampled_from(list(PARAMS)), min_size=2, max_size=5, unique=True).flatmap(
    lambda names: st.fixed_dictionaries({name: PARAMS[name] for name in names})
)
PARAMS["coi"] = st.builds(
    lambda own, members: own | {"members": members},
    _params(k=[2, 3, 5, 12], alpha=[0, 0.3, 0.5, 0.9, 1], constant=["zero", "agree"]),
    _members,
)


def rule_text(name, params):
    pairs = dict(params)
    if "members" in params:
        pairs["members"] = "+".join(params["members"])
        for member, own in params["members"].items():
            pairs |= {f"{member}.{key}": value for key, value in own.items()}
    return f"{name}:" + ",".join(f"{key}={value}" for key, value in pairs.items())
