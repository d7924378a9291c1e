"""coi samples"""

from pathlib import Path
from typing import Annotated

import typer

from coi_cli._util.atomic_files import write_atomically
from coi_cli.errors import CoiError

_FILES = ("curves.parquet", "small.csv", "settings.csv", "lengths.csv", "parsers.csv", "README.md")
_PACKAGE = Path(__file__).parent.parent


def samples(
    folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path("sample_curves"),
) -> None:
    """Copy the sample curves to a folder.

    \b
    Example: coi samples && coi evaluate sample_curves/curves.parquet
    """
    # A wheel has them inside the package, and a checkout beside it.
    home = _PACKAGE if (_PACKAGE / "sample_curves").is_dir() else _PACKAGE.parent
    contents = {folder / name: (home / "sample_curves" / name).read_bytes() for name in _FILES}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise CoiError(f"{path} exists, and would be overwritten. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        write_atomically(path, content)
        print(path)
