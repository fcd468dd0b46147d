"""`sai proposals`, `sai approve` and `sai reject`."""

from typing import Annotated

import typer

from sai.cli.output import TERMINAL, Json, emit, say
from sai.cli.plans import Accept
from sai.feedback import approval
from sai.feedback.proposal_store import get_proposal, latest_proposals, open_proposals
from sai.feedback.suggestions import suggest
from sai.feedback.waiting_effects import effect_json, effect_number, effect_text
from sai.home import Home
from sai.overlay.history import current_activation
from sai.policy import outbox

Id = Annotated[str, typer.Argument(metavar="ID", help="A proposal such as 3, or an effect: e12.")]
HISTORY = 50


def proposals(
    ref: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show only this one.")] = None,
    history: Annotated[bool, typer.Option("--all", help="Closed proposals too.")] = False,
    json: Json = False,
) -> None:
    """Show what waits for your approval, each with its diff and its eval result."""
    home = _home()
    if ref is None:
        suggest(home)  # relabels in the mailbox may call for one
        changes = latest_proposals(home, HISTORY) if history else open_proposals(home)
        effects = outbox.needing_the_owner(home.db)
    elif number := effect_number(ref):
        changes, effects = [], [outbox.entry(home.db, number)]
    else:
        changes, effects = [get_proposal(home, ref)], []
    if json:
        emit(*(it.as_json() for it in changes), *map(effect_json, effects))
    else:
        texts = [it.as_text() for it in changes] + [effect_text(home.db, it) for it in effects]
        say("\n\n".join(texts) or "Nothing waits for your approval.")


def approve(ref: Id, accept: Accept = None, json: Json = False) -> None:
    """Apply a proposal on top of the active release, or carry out a waiting effect."""
    home = _home()
    _report(home, ref, approval.approve(home, ref, TERMINAL, accept or ()), json)


def reject(ref: Id, json: Json = False) -> None:
    """Drop a proposal or a waiting effect."""
    home = _home()
    _report(home, ref, approval.reject(home, ref, TERMINAL), json)


def _home() -> Home:
    home = Home.from_environment()
    current_activation(home)  # says what to do before `sai init`
    return home


def _report(home: Home, ref: str, reply: str, json: bool) -> None:
    if json:
        emit({"id": ref, "reply": reply, "release": current_activation(home).release})
    else:
        say(reply)
