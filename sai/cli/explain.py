"""`sai explain`."""

from typing import Annotated

import typer

from sai.cli.output import Json, emit, say
from sai.home import Home
from sai.overlay.history import current_activation
from sai.skills import explanations


def explain(
    ref: Annotated[
        str, typer.Argument(metavar="REF", help="An id, a sender, a domain or subject words.")
    ],
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="Show the newest N matches.")
    ] = 5,
    json: Json = False,
) -> None:
    """Show an item's way through the cascade, and what was done about it."""
    home = Home.from_environment()
    current_activation(home)
    found = explanations.explain(home.db, ref, limit)
    if json:
        emit(*(explanation.as_json() for explanation in found))
    else:
        say("\n\n".join(explanation.as_text() for explanation in found))
