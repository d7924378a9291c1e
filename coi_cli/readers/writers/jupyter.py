"""Jupyter notebooks: one run for each fit that a cell printed or showed."""

from dataclasses import replace

from coi_cli.errors import CoiError
from coi_cli.readers.formats.json_tables import Document
from coi_cli.readers.formats.notebooks import cell_outputs, is_notebook
from coi_cli.readers.options import ReadOptions
from coi_cli.readers.source import NoCurveError, NoPointsYetError, NotALogError
from coi_cli.readers.table import Table


def read(document: Document, options: ReadOptions) -> list[Table] | None:
    if not is_notebook(document.lone_object):
        return None
    from coi_cli.readers.console.reading import read_printed

    path, tables, doubts = document.path, [], []
    try:
        cells = list(cell_outputs(document.lone_object))
    except (AttributeError, TypeError) as error:
        raise CoiError(f"{path} is a damaged notebook. Save it again.") from error
    for number, text in cells:
        place = path.with_name(f"{path.name}, cell {number}")
        try:
            table = read_printed([text.encode(errors="replace")], place, options)
        except (NotALogError, NoPointsYetError):
            continue
        except CoiError as error:
            doubts.append(error)
            continue
        tables.append(
            replace(table, path=path).with_hints(
                run_name=f"{path.stem}/cell-{number}", splits_fits=True
            )
        )
    if doubts and not (tables and options.skip_bad):
        raise doubts[0]
    if not tables:
        raise NoCurveError(
            f"No output of {path} holds a validation curve. Save the notebook with its outputs."
        )
    return [tables[0].with_notices(*(f"Skipped: {error}" for error in doubts)), *tables[1:]]
