"""coi runs"""

from coi_cli.cli import options
from coi_cli.cli.options import Input
from coi_cli.cli.results import Output, protect


def runs(paths: options.Paths = None, *, source: Input, out: Output) -> None:
    """Show what was read, and how much training came after each best point.

    \b
    Example: coi runs lightning_logs/
    """
    from coi_cli.caveats import data_caveats
    from coi_cli.overview import headline, list_runs

    curves = source.read(paths)
    protect(curves.files, out.file)
    out.show(
        list_runs(curves),
        brief=["run", "points", "oracle_epoch", "best_val", "verdict"],
        above=[curves.describe()],
        below=[
            headline(curves.runs),
            *[curves.census()] * (len(curves) + len(curves.left_out) > 1),
        ],
        notices=curves.notices + data_caveats(curves),
    )
