"""Printing and asking. Text from mail stays text: no control character reaches the terminal."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

import typer

from sai.errors import SaiError
from sai.secrets import redact

Json = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes instead of being asked.")]

TERMINAL = "terminal"
"""In the audit log: the owner said so on the command line."""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LINES = 15


def plain(text: object) -> str:
    return _CONTROL.sub("\ufffd", str(text).replace("\r\n", "\n"))


def say(text: object = "") -> None:
    print(plain(text))


def warn(text: object) -> None:
    sys.stdout.flush()  # keeps the order when both go to one file
    print(plain(redact(str(text))), file=sys.stderr)


def emit(*objects: Any) -> None:
    """JSON, one object a line."""
    sys.stdout.write("".join(f"{json.dumps(it, default=str)}\n" for it in objects))


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], out: Callable[[str], None] = say
) -> None:
    """Numbers stand on the right of their column."""
    body = list(rows)
    numeric = [all(isinstance(row[i], int | float) for row in body) for i in range(len(header))]
    cells = [[_cell(value) for value in row] for row in (header, *body)]
    widths = [max(len(row[i]) for row in cells) for i in range(len(header))]
    for row in cells:
        columns = zip(row, widths, numeric, strict=True)
        out(
            "  ".join(
                text.rjust(n) if right else text.ljust(n) for text, n, right in columns
            ).rstrip()
        )


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else " ".join(str(value).split())


def local_time(at: float | None) -> str:
    return "never" if at is None else datetime.fromtimestamp(at).strftime("%Y-%m-%d %H:%M")


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, yes: bool) -> None:
    """Go on only with the owner's yes. Without a terminal nothing is asked."""
    if not yes and not has_terminal():
        raise SaiError("Nothing was changed: there is no terminal to ask on. Add --yes to agree.")
    if not yes and not typer.confirm(question, default=False, err=True):
        raise SaiError("Nothing was changed.")


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, float | None], None]]:
    """Yields `show(count, share done)`. It writes to standard error, and only for long work."""
    live = sys.stderr.isatty()
    pause = 0.5 if live else _SECONDS_BETWEEN_LINES
    shown_at = started = time.monotonic()

    def show(count: int, share: float | None) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= pause:
            shown_at = time.monotonic()
            line = f"{what}: {count:,}" + (f" ({share:.0%})" if share is not None else "")
            print(
                f"\r\x1b[K{line}" if live else line,
                end="" if live else "\n",
                file=sys.stderr,
                flush=True,
            )

    try:
        yield show
    finally:
        if live and shown_at != started:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
