"""Storage addresses, as Optuna and MLflow write them."""

import re

from coi_cli.errors import CoiError

_DATABASE = re.compile(r"(postgres(?:ql)?|mysql|mariadb|mssql|oracle|redis)(?:\+\w+)?://")


def as_path(text: str) -> str:
    """The file that a sqlite:/// address names. Any other text is a path already."""
    if server := _DATABASE.match(text):  # The rest may hold a password, so it is not shown.
        raise CoiError(
            f"coi reads local files, and does not connect to {server[1]}. In Python, pass the "
            "study that optuna.load_study gives."
        )
    file = re.fullmatch(r"sqlite(?:\+\w+)?:///([^?]+)(?:\?.*)?", text)
    return file[1] if file else text
