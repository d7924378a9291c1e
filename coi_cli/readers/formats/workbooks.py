"""Excel workbooks: each sheet is read as if it had been saved as CSV."""

import csv
import io
import warnings
from dataclasses import replace

from coi_cli.errors import CoiError, import_extra
from coi_cli.readers.formats.delimited import Recogniser, read_delimited
from coi_cli.readers.source import NotALogError, Source
from coi_cli.readers.table import Table


def read_sheets(source: Source, recognises: Recogniser) -> dict[str, Table]:
    """The sheets that hold something, by name. Formulas give their last saved values."""
    openpyxl = import_extra("openpyxl", "excel", f"Reading {source.name}")
    texts = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()
                text = io.StringIO()
                csv.writer(text).writerows(sheet.values)
                texts[sheet.title] = text.getvalue()
    except Exception as error:  # openpyxl passes on whatever its XML and zip parsers raise.
        raise CoiError(f"{source.name} is not a workbook that can be read ({error}).") from error
    tables = {
        name: read_delimited(replace(source, content=text.encode(), encoding=None), recognises)
        for name, text in texts.items()
        if text.strip(',\r\n"')
    }
    if not tables:
        raise NotALogError(f"{source.name} has only empty sheets. Pass a workbook with a table.")
    return tables
