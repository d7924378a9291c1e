"""--help with a command's options under headings."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand


def with_headings(headings: Mapping[str, str | None]) -> type[TyperCommand]:
    """A command class that lists each parameter under its heading. Typer's own panels need Rich."""

    class Command(TyperCommand):
        def format_options(self, ctx: Any, formatter: Any) -> None:
            sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
            for parameter in self.get_params(ctx):
                if parameter.param_type_name == "argument":
                    name = parameter.metavar or str(parameter.name).upper()
                    sections["Arguments"].append((name, getattr(parameter, "help", "")))
                elif record := parameter.get_help_record(ctx):
                    heading = headings.get(str(parameter.name)) or "Options"
                    sections.setdefault(heading, []).append(record)
            for heading, records in sections.items():
                if records:
                    with formatter.section(heading):
                        formatter.write_dl(records)

    return Command
