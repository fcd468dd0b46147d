"""The record of every effect that is to happen, is waiting or has happened."""

import json
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass

from sai.errors import SaiError
from sai.home import Home
from sai.policy.effects import Effect, Outcome, State
from sai.store.database import Database


@dataclass(frozen=True)
class Entry:
    id: int
    skill: str
    run: int | None
    effect: Effect
    outcome: Outcome
    approved: bool
    """The owner approved exactly this effect."""
    at: float


def add(db: Database, skill: str, run: int | None, effect: Effect, state: State) -> int:
    return db.insert(
        "effects",
        skill=skill,
        run=run,
        item=effect.item,
        action=effect.action,
        target=effect.target,
        args=json.dumps(effect.args),
        needs_approval=effect.needs_approval,
        digest=effect.digest,
        state=state,
        at=time.time(),
    )


def entries(db: Database, where: str, *values: object, limit: int = -1) -> list[Entry]:
    """Oldest first."""
    rows = db.all(f"SELECT * FROM effects WHERE {where} ORDER BY id LIMIT ?", (*values, limit))
    return [_entry(row) for row in rows]


def entry(db: Database, effect_id: int) -> Entry:
    for found in entries(db, "id = ?", effect_id):
        return found
    raise SaiError(f"There is no effect e{effect_id}. `sai proposals` lists what waits.")


def needing_the_owner(db: Database, limit: int = -1) -> list[Entry]:
    """Effects that wait for approval, and those whose fate is unknown."""
    return entries(db, "state IN ('waiting', 'unknown')", limit=limit)


def settle(db: Database, outcomes: Iterable[tuple[int, Outcome]]) -> None:
    db.executemany(
        "UPDATE effects SET state = ?, reason = ?, result = ? WHERE id = ?",
        [(it.state, it.reason, json.dumps(it.result), effect_id) for effect_id, it in outcomes],
    )


def erase(db: Database, effect_id: int) -> None:
    """Drop the text of an effect that is over. Its digest stays, in step with the audit log."""
    db.execute("UPDATE effects SET args = '{}', result = NULL WHERE id = ?", (effect_id,))


def answer(home: Home, release: str, effect_id: int, state: State, by: str) -> Entry:
    """Record the owner's answer. An approval holds for the effect as it stands, and no other."""
    with home.db.transaction():
        found = entry(home.db, effect_id)
        rejected = state == "rejected"
        if found.outcome.state not in (("waiting", "unknown") if rejected else ("waiting",)):
            raise SaiError(f"Effect e{effect_id} does not wait: it is {found.outcome.state}.")
        digest = found.effect.digest
        if not rejected and digest != home.db.value(
            "SELECT digest FROM effects WHERE id = ?", (effect_id,)
        ):
            raise SaiError(f"Effect e{effect_id} was altered after it was requested. Reject it.")
        event = "effect.rejected" if rejected else "effect.approved"
        home.audit.record(event, release, skill=found.skill, effect=effect_id, digest=digest, by=by)
        home.db.execute(
            "UPDATE effects SET state = ?, approved_digest = ? WHERE id = ?",
            (state, None if rejected else digest, effect_id),
        )
    return found


def _entry(row: sqlite3.Row) -> Entry:
    effect = Effect(
        row["action"],
        row["target"],
        json.loads(row["args"]),
        row["item"],
        bool(row["needs_approval"]),
    )
    outcome = Outcome(row["state"], row["reason"] or "", json.loads(row["result"] or "null"))
    approved = row["approved_digest"] is not None and row["approved_digest"] == effect.digest
    return Entry(row["id"], row["skill"], row["run"], effect, outcome, approved, row["at"])
