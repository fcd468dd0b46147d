"""Putting a bucket's label on a stored item, and taking a run's labels back."""

from collections.abc import Collection
from dataclasses import dataclass

from sai.errors import SaiError
from sai.home import Home
from sai.overlay.history import active_release
from sai.policy import outbox
from sai.policy.effects import Effect, Outcome
from sai.policy.gate import Gate
from sai.skills.loader import load_skill
from sai.store.items import StoredItem, stored_items

LABEL = "mail.label"


def label_effect(
    mailbox: str,
    key: str,
    add: Collection[str],
    remove: Collection[str] = (),
    item: int | None = None,
) -> Effect:
    return Effect(LABEL, mailbox, {"key": key, "add": sorted(add), "remove": sorted(remove)}, item)


def placed_labels(gate: Gate, item: int) -> set[str]:
    """The labels that this skill has, or may have, put on the item and not taken off."""
    placed: set[str] = set()
    for entry in _label_entries(gate, item):
        if entry.outcome.state in ("done", "started"):
            placed = (placed | set(entry.effect.args["add"])) - set(entry.effect.args["remove"])
    return placed


def set_label(
    gate: Gate, item: StoredItem, label: str | None, remove: Collection[str] = ()
) -> None:
    """Queue what leaves `label` as the only one that SAI put there. `drain` carries it out."""
    with gate.home.db.transaction():
        overtaken = [
            e.id for e in _label_entries(gate, item.id) if e.outcome.state in ("queued", "waiting")
        ]
        outbox.settle(gate.home.db, [(id, Outcome("cancelled", "overtaken")) for id in overtaken])
        add = {label} if label else set()
        remove = {*placed_labels(gate, item.id), *remove} - add
        if add or remove:
            gate.submit(label_effect(item.mailbox, item.key, add, remove, item.id))


def _label_entries(gate: Gate, item: int) -> list[outbox.Entry]:
    where = "item = ? AND +skill = ? AND action = ?"
    return outbox.entries(gate.home.db, where, item, gate.skill, LABEL)


@dataclass(frozen=True)
class Undone:
    run: int
    items: int
    kept: int
    """Items on which the owner has since given a verdict."""
    unconfirmed: int


def undo(home: Home, run: int | None, by: str) -> Undone:
    """Take back a run's labels; by default those of the last run that gave any."""
    release, db = active_release(home), home.db
    if run is None:
        run = db.value("SELECT max(run) FROM decisions WHERE state = 'settled'")
    name = db.value("SELECT skill FROM runs WHERE id = ?", (run,))
    if run is None or name is None:
        raise SaiError("There is no such run to undo. `sai explain` names a label's run.")
    gate = load_skill(release, name).gate(home)
    settled = "SELECT item FROM decisions WHERE run = ? AND +state = 'settled'"
    judged = (  # a verdict covers its whole thread
        "EXISTS (SELECT 1 FROM items AS other CROSS JOIN verdicts ON item = other.id "
        "WHERE other.mailbox = items.mailbox AND other.thread = items.thread "
        "AND items.thread != '' AND other.ref != items.ref AND skill = ?2 AND NOT superseded "
        "UNION ALL SELECT 1 FROM verdicts WHERE item = items.id AND skill = ?2 AND NOT superseded)"
    )
    with home.lock(f"run-{name}").or_refuse(f"{name} is running. Undo once it has finished."):
        with db.transaction():
            items = stored_items(db, f"id IN ({settled}) AND NOT {judged}", run, name)
            home.audit.record(
                "run.undone", release.digest, skill=name, run=run, items=len(items), by=by
            )
            for item in items:
                set_label(gate, item, None)
            db.executemany(
                "UPDATE decisions SET state = 'undone' WHERE item = ? AND skill = ?",
                [(item.id, name) for item in items],
            )
        gate.drain()
    unconfirmed = sum(
        bool(placed_labels(gate, item.id)) or _is_open(gate, item.id) for item in items
    )
    return Undone(run, len(items), len(db.all(settled, (run,))), unconfirmed)


def _is_open(gate: Gate, item: int) -> bool:
    return any(entry.outcome.state in ("queued", "started") for entry in _label_entries(gate, item))
