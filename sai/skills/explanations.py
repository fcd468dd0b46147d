"""Why an item got its label: a stored decision, read back for the owner."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sai.cascade.tier import Answer
from sai.errors import SaiError
from sai.policy import outbox
from sai.skills.decisions import step_json
from sai.store.database import Database
from sai.store.items import StoredItem, find_items
from sai.store.verdicts import Verdict, verdict_on


@dataclass(frozen=True)
class Explanation:
    item: StoredItem
    skill: str
    run: int
    release: str
    state: str
    label: str | None
    tier: str | None
    confidence: float | None
    cost_usd: float
    at: float
    steps: list[Answer]
    effects: list[outbox.Entry]
    verdict: Verdict | None

    def as_text(self) -> str:
        outcome = self.state.replace("_", " ")
        if self.state == "settled":
            outcome = f"{self.label or 'settled'}, by {self.tier}"
        lines = [
            self.item.ref,
            *(f"  {name} {' '.join(value.split())}" for name, value in self._envelope() if value),
            f"  {self.skill}: {outcome} (run {self.run}, release {self.release[:12]}, "
            f"{datetime.fromtimestamp(self.at):%Y-%m-%d %H:%M})",
            *(f"    {describe_step(step)}" for step in self.steps),
            *(f"    {describe_effect(entry)}" for entry in self.effects),
        ]
        if self.verdict:
            lines.append(f"    your verdict: {self.verdict.label or 'that label was wrong'}")
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "id": self.item.ref,
            "item": self.item.id,
            "from": self.item.sender,
            "subject": self.item.subject,
            "steps": [step_json(step) for step in self.steps],
            "effects": [describe_effect(entry) for entry in self.effects],
            "verdict": self.verdict and self.verdict._asdict(),
        }

    def _envelope(self) -> list[tuple[str, str]]:
        return [("From:", self.item.sender), ("Subject:", self.item.subject)]


def describe_step(step: Answer) -> str:
    said: str = step.status if step.status != "absent" else "took no part"
    if step.label:
        said += f" {step.label}" if step.status == "answered" else f", guessing {step.label}"
    if step.confidence is not None and step.kind != "rules":
        said += f" ({step.confidence:.2f})"
    return f"{step.tier or 'reading'} {said}{f': {step.reason}' if step.reason else ''}"


def describe_effect(entry: outbox.Entry) -> str:
    effect, outcome = entry.effect, entry.outcome
    what = f"{effect.action} {effect.target}".strip()
    if effect.action == "mail.label":
        changes = [(verb, effect.args.get(verb)) for verb in ("add", "remove")]
        what = " and ".join(f"{verb} {', '.join(labels)}" for verb, labels in changes if labels)
    return f"{what}: {outcome.state}{f' ({outcome.reason})' if outcome.reason else ''}"


def explanations(db: Database, item: StoredItem) -> list[Explanation]:
    """One for each skill that has handled the item."""
    found = []
    for row in db.all("SELECT * FROM decisions WHERE item = ?", (item.id,)):
        skill = row["skill"]
        stored = {
            **row,
            "item": item,
            "steps": [Answer(**step) for step in json.loads(row["steps"])],
            "effects": outbox.entries(db, "item = ? AND +skill = ?", item.id, skill),
            "verdict": verdict_on(db, skill, item.id),
        }
        found.append(Explanation(**stored))
    return found


def explain(db: Database, ref: str, limit: int = 5) -> list[Explanation]:
    found = [it for item in find_items(db, ref, limit) for it in explanations(db, item)]
    if not found:
        raise SaiError(f"No handled item matches '{ref}'. Give its id, sender or subject words.")
    return found
