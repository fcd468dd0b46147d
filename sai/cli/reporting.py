"""What `sai cost` and `sai metrics` share: options, bars and CSV."""

import csv
import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from sai.cli.output import plain

Days = Annotated[int, typer.Option(min=1, max=3660, help="How many days, today included.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")]

BAR_WIDTH = 20


def one_format(json: bool, csv: bool) -> None:
    if json and csv:
        raise typer.BadParameter("Give --json or --csv, not both.")


def bar(share: float) -> str:
    whole, eighths = divmod(round(share * BAR_WIDTH * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths]).rstrip()


def write_csv(rows: Sequence[Mapping[str, Any]]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([columns] if rows else [])
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.9f}"
    if isinstance(value, str):  # a spreadsheet would run these as formulas
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + plain(value)
    return value
