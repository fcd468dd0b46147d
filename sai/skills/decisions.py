"""Storing decisions, and knowing which items have one."""

import json
import time
from collections.abc import Sequence
from typing import Any

from sai.cascade.tier import Answer, Decision
from sai.files.cases import Case
from sai.items import NONE
from sai.mail.sources import may_learn
from sai.policy.gate import Gate
from sai.store import asks
from sai.store.cases import append_case, case_id
from sai.store.database import Database
from sai.store.items import store_item
from sai.store.verdicts import verdict_on

_KEPT = ("tier", "kind", "status", "reason", "label", "confidence", "cost_usd", "output", "details")


def unseen(db: Database, skill: str, mailbox: str, keys: Sequence[str]) -> list[str]:
    rows = db.all(
        "SELECT key FROM items CROSS JOIN decisions ON item = id AND skill = ? "
        "WHERE mailbox = ? AND key IN (SELECT value FROM json_each(?))",
        (skill, mailbox, json.dumps(list(keys))),
    )
    seen = {row["key"] for row in rows}
    return [key for key in keys if key not in seen]


def store_decision(gate: Gate, decision: Decision) -> int:
    """Store it with its item and its ask, inside a transaction. Returns the item's row."""
    db, answer = gate.home.db, decision.answer
    item = store_item(db, decision.mailbox, decision.key, decision.item)
    steps = [Answer("failed", decision.problem)] if decision.problem else decision.steps
    db.execute(
        "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "run = excluded.run, release = excluded.release, state = excluded.state, "
        "label = excluded.label, tier = excluded.tier, confidence = excluded.confidence, "
        "cost_usd = cost_usd + excluded.cost_usd, steps = excluded.steps, at = excluded.at",
        (
            gate.skill,
            item,
            gate.run,
            gate.release.digest,
            decision.state,
            decision.label,
            answer.tier if answer else None,
            answer.confidence if answer else None,
            decision.cost_usd,
            json.dumps([step_json(step) for step in steps], separators=(",", ":")),
            time.time(),
        ),
    )
    if answer:
        asks.close_ask(db, gate.skill, item)
    elif decision.has("asked") and not verdict_on(db, gate.skill, item):
        asks.open_ask(db, gate.skill, item, "undecided", decision.item.sender)
    if any("disagrees_with" in step.details for step in steps):
        _keep_disagreement(gate, decision, item)
    return item


def _keep_disagreement(gate: Gate, decision: Decision, item: int) -> None:
    """A case without an expected answer: only the owner can give it one."""
    db = gate.home.db
    asks.open_ask(db, gate.skill, item, "disagreement", decision.item.sender)
    if may_learn(gate.release.files, decision.mailbox):
        guesses = ", ".join(f"{step.tier}: {step.label}" for step in decision.steps if step.label)
        case = Case(
            case_id=case_id(item),
            input=decision.item.to_input(),
            mailbox=decision.mailbox,
            notes=guesses,
        )
        append_case(db, gate.skill, "disagreement_queue", case)


def decision_json(decision: Decision) -> dict[str, Any]:
    answer = decision.answer
    last = decision.steps[-1] if decision.steps else None
    return {
        "id": decision.item.id,
        "label": None if decision.label == NONE else decision.label,  # `state` tells them apart
        "tier": answer.tier if answer else last.tier if last and last.status == "asked" else None,
        "confidence": answer.confidence if answer else None,
        "cost_usd": decision.cost_usd,
        "state": decision.state,
        **({"output": answer.output} if answer and answer.output is not None else {}),
        **({"reason": decision.problem} if decision.problem else {}),
    }


def step_json(step: Answer) -> dict[str, Any]:
    return {name: value for name in _KEPT if (value := getattr(step, name)) not in (None, "", {})}
