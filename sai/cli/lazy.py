"""Command groups that import a command's module only when that command runs."""

import pkgutil
from collections.abc import Mapping
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

Table = Mapping[str, tuple[str, str]]
"""By name: `module:function` (or `module:app`) inside `sai.cli`, and a line of help."""


def group(help: str | None = None, **options: Any) -> typer.Typer:
    """A noun with verbs below it. Help is plain, since the rich kind doubles the start-up time."""
    options.setdefault("add_completion", False)
    options.setdefault("no_args_is_help", True)
    return typer.Typer(help=help, rich_markup_mode=None, pretty_exceptions_enable=False, **options)


def load_command(table: Table, name: str) -> Any:
    found = pkgutil.resolve_name(f"sai.cli.{table[name][0]}")
    if isinstance(found, typer.Typer):
        command: Any = typer.main.get_group(found)
    else:
        single = group()
        single.command()(found)
        command = typer.main.get_command(single)
    command.name = name
    return command


def lazy_group(table: Table, help: str | None = None, **options: Any) -> typer.Typer:
    class LazyGroup(TyperGroup):
        def __init__(self, **attributes: Any) -> None:
            super().__init__(**attributes)
            self.commands = {
                name: TyperCommand(name, help=line) for name, (_, line) in table.items()
            }

        def resolve_command(self, ctx: Any, args: list[str]) -> Any:
            if args[0] in table:
                self.commands[args[0]] = load_command(table, args[0])
            return super().resolve_command(ctx, args)

    return group(help, cls=LazyGroup, **options)
