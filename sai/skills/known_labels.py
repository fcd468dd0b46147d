"""The labels that SAI believes a message to have: those last seen on it, then its own writes."""

import json
from collections.abc import Iterable

from sai.mail.label_names import fold
from sai.policy import outbox
from sai.store.database import Database


def known_labels(db: Database, item: int) -> set[str]:
    """Folded, as `fold` does it."""
    seen = db.one("SELECT labels, effect FROM seen_labels WHERE item = ?", (item,))
    labels = set(json.loads(seen["labels"])) if seen else set()
    where = "item = ? AND action = 'mail.label' AND +state = 'done' AND +id > ?"
    for entry in outbox.entries(db, where, item, seen["effect"] if seen else 0):
        labels -= set(map(fold, entry.effect.args["remove"]))
        labels |= set(map(fold, entry.effect.args["add"]))
    return labels


def note_labels(db: Database, item: int, labels: Iterable[str]) -> None:
    """These are on the message now, whatever SAI's finished writes have done to it."""
    db.execute(
        "REPLACE INTO seen_labels SELECT ?1, ?2, coalesce(max(id), 0) FROM effects "
        "WHERE item = ?1 AND +state = 'done'",
        (item, json.dumps(sorted(map(fold, labels)))),
    )
