"""Every rule on every run, as the COI paper's tables have it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from coi_cli.output import latex, text
from coi_cli.output.controls import visible
from coi_cli.output.formats import Style
from coi_cli.rules.values import format_value

if TYPE_CHECKING:
    from coi_cli.replay.evaluation import Evaluation

OUT_OF_RANGE = "\N{DAGGER}"
LEGEND = (
    "Each cell has a rule's stop, its NEMESID and its tuned parameters. A run's best rules are in "
    f"bold or starred, and {OUT_OF_RANGE} marks a rule that never fired."
)


@dataclass(frozen=True)
class _Entry:
    stop: str
    nemesid: str
    tuned: list[str]
    is_best: bool
    out_of_range: bool


def _entries(replay: Evaluation, digits: int | None) -> dict[str, list[_Entry | None]]:
    wide, found = replay.wide(), {}
    for column, rule in enumerate(replay.rules):
        parts = (wide[f"{rule}_{own}"] for own in ("stop", "nemesid", "rank", "out_of_range"))
        found[rule] = [
            None
            if pd.isna(stop)
            else _Entry(
                str(stop),
                f"{nemesid:z.{2 if digits is None else digits}f}",
                [
                    f"{name}={format_value(own)}"
                    for name, own in replay.tuned_values(row, column).items()
                ],
                rank == 1,
                bool(out),
            )
            for row, (stop, nemesid, rank, out) in enumerate(zip(*parts, strict=True))
        ]
    return found


def _names(replay: Evaluation) -> list[str]:
    runs = replay.curves.runs
    shared = len({run.name for run in runs}) < len(runs)
    return [visible(f"{run.group}/{run.name}" if shared else run.name) for run in runs]


def as_latex(replay: Evaluation, style: Style) -> bytes:
    def cell(entry: _Entry | None) -> latex.Cell:
        if entry is None:
            return latex.Cell.of("")
        look = "textbf" if entry.is_best else ""
        stop, nemesid = (latex.Cell.of(own, look) for own in (entry.stop, entry.nemesid))
        if entry.out_of_range:
            stop = replace(stop, code=stop.code + r"$^\dagger$", width=stop.width + 6)
        tuned = [latex.Cell.of(own.replace("alpha", "@")) for own in entry.tuned]
        tuned = [replace(own, code=own.code.replace("@", r"$\alpha$")) for own in tuned]
        return latex.Cell.stacked([stop, nemesid, *tuned], "r", "t")

    oracles = [latex.Cell.of(str(run.oracle), "textit") for run in replay.curves]
    columns = [
        latex.Column("run", "l", list(map(latex.Cell.of, _names(replay))), is_key=True),
        latex.Column("oracle", "r", oracles, is_key=True),
        *(
            latex.Column(visible(rule), "r", list(map(cell, own)))
            for rule, own in _entries(replay, style.digits).items()
        ),
    ]
    return latex.write(columns, style.header, spaced=True).encode()


def as_markdown(replay: Evaluation, style: Style) -> bytes:
    def cell(entry: _Entry | None) -> str:
        if entry is None:
            return ""
        figures = f"{entry.stop}{OUT_OF_RANGE if entry.out_of_range else ''}, {entry.nemesid}"
        tuned = f" ({text.markdown(', '.join(entry.tuned))})" if entry.tuned else ""
        return (f"**{figures}**" if entry.is_best else figures) + tuned

    columns = [
        ["run", *map(text.markdown, _names(replay))],
        ["oracle", *(f"*{run.oracle}*" for run in replay.curves)],
        *(
            [text.markdown(visible(rule)), *map(cell, own)]
            for rule, own in _entries(replay, style.digits).items()
        ),
    ]
    header, *rows = zip(*columns, strict=True)
    lines = [header, ["---"] * len(header), *rows] if style.header else rows
    return "".join(f"| {' | '.join(line)} |\n" for line in lines).encode()


def for_terminal(replay: Evaluation, digits: int | None) -> pd.DataFrame:
    """One column a rule, so that a narrow table never parts a stop from its NEMESID."""

    def cell(entry: _Entry | None) -> str:
        if entry is None:
            return ""
        marks = (OUT_OF_RANGE if entry.out_of_range else "") + ("*" if entry.is_best else "")
        return " ".join([entry.stop + marks, entry.nemesid, *entry.tuned])

    rules = {rule: list(map(cell, own)) for rule, own in _entries(replay, digits).items()}
    return pd.DataFrame(
        {"run": _names(replay), "oracle_stop": [run.oracle for run in replay.curves], **rules}
    )


WRITERS = {"latex": as_latex, "markdown": as_markdown}
