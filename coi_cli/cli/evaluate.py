"""coi evaluate"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from coi_cli.cli import options
from coi_cli.cli.options import BARE, Input, ReplayOptions, option, switch
from coi_cli.cli.results import Output, figure_note, protect
from coi_cli.errors import CoiError, require_choice

if TYPE_CHECKING:
    import pandas as pd

_PER_RUN = ("run", "rule", "stop", "out_of_range", "nemesid", "rank", "regret_pct", "saved_pct")
_AGAINST = ("rank", "rule", "mean_abs_nemesid", "diff", "diff_low", "diff_high", "p_holm")


def evaluate(
    paths: options.Paths = None,
    rules: options.Rules = None,
    policy: options.PolicyPath = None,
    plugins: options.Plugins = None,
    grid: Annotated[str, option("paper|wide", "The values that are tried.")] = "paper",
    by: Annotated[str | None, option("group", "Rank within each group.")] = None,
    per_run: Annotated[bool, switch("--per-run", "One row per run and rule.")] = False,
    wide: Annotated[bool, switch("--wide", "One row per run, as in the paper's tables.")] = False,
    against: Annotated[str | None, option("RULE", "Test each rule against this one.")] = None,
    plot: Annotated[
        str | None, option("ranks|box", "Draw a figure, to -o FILE.png, .svg or .pdf.")
    ] = None,
    seed: options.Seed = 0,
    *,
    replay: ReplayOptions,
    source: Input,
    out: Output,
) -> None:
    """Rank stopping rules by how close they come to the oracle.

    \b
    Example: coi evaluate runs/ --rule coi --rule patience:n=5/10
    """
    from coi_cli.api import evaluation
    from coi_cli.cli.console import progress_bar

    if by is not None:
        require_choice("--by", by, ["group"])
    if bool(by) + (per_run or wide) + bool(against) > 1:
        raise CoiError("--by, --per-run and --against are different tables. Ask for one at a time.")
    kind = "ranks" if plot is None or plot == BARE else plot
    require_choice("--plot", kind, ["ranks", "box"])
    figure, out = out.beside_figure(Path(BARE) if plot else None, kind)
    rules = options.with_plugins(rules, plugins)
    frozen = options.load_policy(policy)
    curves = source.read(paths, frozen)
    protect([*curves.files, policy, *(plugins or [])], out.file, figure)
    with progress_bar() as progress:
        result = evaluation.evaluate(
            curves, rules, policy=frozen, grid=grid, progress=progress, **asdict(replay)
        )
    if figure:
        result.plot(kind, by).save(figure)
    below = [result.curves.census(), evaluation.HINDSIGHT if result.hindsight else ""]
    below += figure_note(figure)
    brief: tuple[str, ...] | None = None
    if wide:
        table = result.wide()
        if out.for_people and not (out.sort or out.digits):
            table = _paired(table, result.rules)
            below.insert(0, "Each cell is a rule's stop and its NEMESID.")
    elif per_run:
        table, brief = result.per_run, _PER_RUN
    elif against:
        table, brief = result.against(against, seed), (*_AGAINST, "regret_pct", "saved_pct")
        unit = "groups" if len(curves.groups) > 1 else "runs"
        below.append(
            f"diff is |NEMESID| less that of {against}, with a 95% interval and a Holm-corrected "
            f"Wilcoxon test over {unit}; negative is better."
        )
    elif by:
        table = result.by_group
        brief = tuple(table.columns.drop(["runs", "var_nemesid", "mean_nemesid"]))
    else:
        table = result.summary
    above = [result.curves.describe()]
    out.show(table, brief=brief, above=above, below=below, notices=curves.notices + result.notices)


def _paired(wide: "pd.DataFrame", rules: list[str]) -> "pd.DataFrame":
    """One column a rule, so that a narrow table never parts a stop from its NEMESID."""
    table = wide[["run", "oracle_stop"]].copy()
    for rule in rules:
        own = wide[[f"{rule}_stop", f"{rule}_nemesid"]].dropna()
        stops, scores = own.iloc[:, 0].astype(str), own.iloc[:, 1].map("{:+z.2f}".format)
        table[rule] = stops.str.rjust(stops.str.len().max()) + " " + scores
    return table
