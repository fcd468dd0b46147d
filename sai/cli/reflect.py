"""`sai reflect`."""

from typing import Annotated

import typer

from sai.cli.output import Json, emit, say, warn
from sai.feedback.reflection import reflect as reflection
from sai.home import Home
from sai.overlay.history import active_release
from sai.skills.loader import load_skill


def reflect(
    skill: Annotated[str, typer.Argument(metavar="SKILL", help="For example email-tagger.")],
    tier: Annotated[
        str | None, typer.Option(metavar="ID", help="By default the cheapest with a model.")
    ] = None,
    max_usd: Annotated[
        float | None, typer.Option(min=0, max=1e6, metavar="USD", help="The spending cap.")
    ] = None,
    json: Json = False,
) -> None:
    """Have a stronger model rewrite a prompt from its failures, and propose it if it is better."""
    home, out = Home.from_environment(), warn if json else say
    loaded = load_skill(active_release(home), skill)
    proposal, lines = reflection.reflect(home, loaded, tier, max_usd)
    out(proposal.as_text() if proposal else "\n".join(lines))
    if json:
        emit({"proposal": proposal and proposal.id})
