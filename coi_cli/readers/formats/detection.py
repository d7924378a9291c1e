"""Tell a file's format by its content, and open it as a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from coi_cli.readers.formats import columnar, json_tables
from coi_cli.readers.formats.delimited import Recogniser, read_delimited
from coi_cli.readers.source import Source
from coi_cli.readers.table import Table


@dataclass(eq=False)
class Content:
    source: Source
    recognises: Recogniser

    @property
    def is_parquet(self) -> bool:
        return self.source.head.startswith(columnar.PARQUET_MAGIC)

    @cached_property
    def document(self) -> json_tables.Document | None:
        is_json = not self.is_parquet and json_tables.Document.opens(self.source)
        return json_tables.Document(self.source) if is_json else None

    @property
    def json_object(self) -> dict[str, Any]:
        """The file's one JSON object, or an empty one if it is anything else."""
        values = self.document.values if self.document else []
        return values[0] if len(values) == 1 and isinstance(values[0], dict) else {}

    @cached_property
    def table(self) -> Table:
        if self.is_parquet:
            return columnar.read_parquet(self.source)
        if self.document:
            return json_tables.to_table(self.document)
        return read_delimited(self.source, self.recognises)
