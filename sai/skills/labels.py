"""Putting a bucket's label on a stored item."""

from collections.abc import Collection

from sai.policy import outbox
from sai.policy.effects import Effect, Outcome
from sai.policy.gate import Gate
from sai.store.items import StoredItem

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
    return _placed(_label_entries(gate, item))


def _placed(entries: list[outbox.Entry]) -> set[str]:
    placed: set[str] = set()
    for entry in entries:
        if entry.outcome.state in ("done", "started"):
            placed = (placed | set(entry.effect.args["add"])) - set(entry.effect.args["remove"])
    return placed


def set_label(
    gate: Gate, item: StoredItem, label: str | None, remove: Collection[str] = ()
) -> None:
    """Queue what leaves `label` as the only one that SAI put there. `drain` carries it out."""
    with gate.home.db.transaction():
        entries = _label_entries(gate, item.id)
        for entry in entries:
            if entry.outcome.state in ("queued", "waiting"):
                outbox.settle(gate.home.db, [(entry.id, Outcome("cancelled", "overtaken"))])
        add = {label} if label else set()
        remove = {*_placed(entries), *remove} - add
        if add or remove:
            gate.submit(label_effect(item.mailbox, item.key, add, remove, item.id))


def _label_entries(gate: Gate, item: int) -> list[outbox.Entry]:
    where = "item = ? AND +skill = ? AND action = ?"
    return outbox.entries(gate.home.db, where, item, gate.skill, LABEL)
