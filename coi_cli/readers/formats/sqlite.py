"""SQLite files, opened read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from coi_cli.errors import CoiError
from coi_cli.readers.source import Source


@contextmanager
def open_database(source: Source) -> Iterator[sqlite3.Connection]:
    try:
        with closing(_connect(source)) as database:
            yield database
    except sqlite3.Error as error:
        raise CoiError(f"Cannot read {source.name}: {error}. Copy the store again.") from error


def table_names(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}


def _connect(source: Source) -> sqlite3.Connection:
    if source.content is None and not source.gzipped:
        return sqlite3.connect(f"{source.path.resolve().as_uri()}?mode=ro", uri=True)
    database = sqlite3.connect(":memory:")
    database.deserialize(source.data)
    return database
