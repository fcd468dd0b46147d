"""A saved draft's outcome: whether the owner sent, edited or discarded it."""

import time

from sai.mail.drafts import Fate, fate_of
from sai.mail.mailbox import WATCH_SECONDS
from sai.mail.sources import read_sources
from sai.policy import outbox
from sai.policy.effects import Effect
from sai.policy.gate import Gate
from sai.skills.requests import DRAFT
from sai.store.items import load_item
from sai.store.outcomes import Outcome, record_outcome

_UNSETTLED = (
    "state = 'done' AND skill = ? AND action = ? AND target = ? "
    "AND 'e' || id NOT IN (SELECT ref FROM outcomes WHERE subject = 'drafts')"
)
_OUTCOMES: dict[Fate, Outcome] = {"sent": "approved", "edited": "edited", "discarded": "rejected"}


def follow_drafts(gate: Gate, mailbox: str) -> None:
    """One that is still unsent after two weeks counts as discarded."""
    db, source = gate.home.db, read_sources(gate.release.files).get(mailbox)
    if source is None or source.is_local:
        return
    for entry in outbox.entries(db, _UNSETTLED, gate.skill, DRAFT, mailbox):
        saved, original = entry.outcome.result, load_item(db, entry.effect.item or 0)
        if not (saved and original):  # its text has been pruned
            continue
        with gate.permit(Effect("mail.read", mailbox)):
            body = entry.effect.args["body"]
            fate = fate_of(gate.home, source, original, saved["id"], body, saved["at"])
        if fate or time.time() - saved["at"] > WATCH_SECONDS:
            record_outcome(db, gate.skill, "drafts", f"e{entry.id}", _OUTCOMES[fate or "discarded"])
