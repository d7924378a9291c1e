"""One colour per rule, everywhere. They are Paul Tol's "muted" colour-blind-safe scheme."""

INK, GREY = "#222222", "#777777"

_COLOURS = {
    "coi": "#882255",
    "patience": "#332288",
    "gl": "#117733",
    "p": "#44AA99",
    "pq": "#88CCEE",
    "up": "#999933",
    "hnr": "#DDCC77",
    "og": "#CC6677",
    "mne": "#AA4499",
    "median": "#332288",
    "percentile": "#44AA99",
    "asha": "#CC6677",
    "hyperband": "#999933",
}


def colour_of(label: str, neutral: str = INK) -> str:
    """`label` is a rule as it was typed. Rules outside the scheme get the neutral colour."""
    return _COLOURS.get(label.partition(":")[0].strip().lower(), neutral)


BAND = "#0077BB"
"""A prediction and its interval."""
