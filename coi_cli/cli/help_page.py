"""--help with commands and options under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

_FIRST = "Most used"


def with_headings(
    headings: Mapping[str, str | None], first: Sequence[str] = ()
) -> type[TyperCommand]:
    """A command class that lists each parameter under its heading. Typer's own panels need Rich."""

    class Command(TyperCommand):
        def format_options(self, ctx: Any, formatter: Any) -> None:
            sections: dict[str, list[tuple[str, str]]] = {
                "Arguments": [],
                _FIRST: [],
                "Options": [],
            }
            places = {name: place for place, name in enumerate(first)}
            for parameter in sorted(
                self.get_params(ctx), key=lambda p: places.get(str(p.name), len(first))
            ):
                if parameter.param_type_name == "argument":
                    name = parameter.metavar or str(parameter.name).upper()
                    # An older Typer on a newer Click leaves an argument's help as None.
                    sections["Arguments"].append((name, getattr(parameter, "help", None) or ""))
                elif record := parameter.get_help_record(ctx):
                    heading = headings.get(str(parameter.name)) or "Options"
                    heading = _FIRST if parameter.name in places else heading
                    sections.setdefault(heading, []).append(record)
            for heading, records in sections.items():
                if records:
                    with formatter.section(heading):
                        formatter.write_dl(records)

    return Command


def with_jobs(jobs: Mapping[str, Sequence[str]]) -> type[TyperGroup]:
    """A group class that lists its commands under the jobs that they do."""

    class Group(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            for job, names in jobs.items():
                with formatter.section(job):
                    helps = (self.commands[name].get_short_help_str(100) for name in names)
                    formatter.write_dl([*zip((n.ljust(8) for n in names), helps, strict=True)])

    return Group
