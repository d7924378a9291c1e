"""XGBoost's and LightGBM's evals_result, and CatBoost's pair of TSV files."""

import re

from coi_cli.column_names import parse_name
from coi_cli.errors import CoiError
from coi_cli.readers.assembly.series import Owner, Series
from coi_cli.readers.formats.json_tables import Document, to_table
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.table import Table

_NUMBERED_SET = re.compile(r"valid(ation)?_\d+")
_CATBOOST_FILE = re.compile(r"(learn|test)_error\b")
_STALE = (
    "so learn_error.tsv and test_error.tsv are probably from different fits. "
    "Pass `train='none'` to read the test file alone"
)


def read_evals_result(document: Document, options: ReadOptions) -> list[Table] | None:
    """Sets that the user did not name are all called validation, the training set included."""
    sets = list(document.lone_object)
    if not sets or len(sets) > 2 or not all(map(_NUMBERED_SET.fullmatch, sets)):
        return None
    table, (first, *others) = to_table(document), sorted(sets)
    if not others:
        table = table.with_notices(
            f"{table.path}: {first} is the only evaluation set. If that was the training set, "
            "these results say nothing about overfitting."
        )
        return [table]
    own = [name for name in table.names if name.startswith(f"{first}.")]
    if not options.val:
        _check_first_fits_better(table, own, first, others[0])
        table = table.with_notices(
            f"{table.path}: read {first} as the training set. If it is not, pass `val` and `train`."
        )
    if options.val not in own:
        aliases = {
            n: n.replace(first, "train", 1).replace(others[0], "val", 1) for n in table.names
        }
        table = table.with_hints(aliases=aliases)
    return [table]


def _check_first_fits_better(table: Table, columns: list[str], first: str, second: str) -> None:
    for name in columns:
        other = name.replace(first, second, 1)
        if parse_name(name).mode == "min" and other in table.names and table.rows:
            if table.numbers(name).values[-1] > table.numbers(other).values[-1]:
                raise CoiError(
                    f"{table.path}: {first} is usually the training set, but it ends worse than "
                    f"{second}. Say which is which, as in `val={name!r}` `train={other!r}`."
                )
            return


def read_catboost(table: Table, options: ReadOptions) -> list[Series] | None:
    """The two files have the same columns, so only their names tell them apart."""
    split = _CATBOOST_FILE.match(table.path.name.lower())
    if not split or table.names[0] != "iter":
        return None
    owner = Owner(table.path.parent, uneven_advice=_STALE)
    steps = table.numbers("iter").values
    return [
        Series(
            owner,
            f"{split[1]}/{name}",
            steps,
            table.numbers(name).values,
            None,
            False,
            table.notices,
        )
        for name in table.names[1:]
    ]
