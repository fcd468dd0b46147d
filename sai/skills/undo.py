"""Taking a run's labels back."""

from collections import defaultdict
from dataclasses import dataclass

from sai.errors import SaiError
from sai.home import Home
from sai.overlay.history import active_release
from sai.skills.labels import set_label
from sai.skills.loader import load_skill
from sai.store.database import Database
from sai.store.items import StoredItem, stored_items


@dataclass(frozen=True)
class Undone:
    run: int
    items: int
    kept: int
    """Items on which the owner has since given a verdict."""
    unconfirmed: int


def undo_run(home: Home, run: int | None, by: str) -> Undone:
    """By default, the last run that gave any."""
    release, db = active_release(home), home.db
    if run is None:
        run = db.value("SELECT max(run) FROM decisions WHERE state = 'settled'")
    name = db.value("SELECT skill FROM runs WHERE id = ?", (run,))
    if run is None or name is None:
        raise SaiError("There is no such run to undo. `sai explain` names a label's run.")
    gate = load_skill(release, name).gate(home)
    with home.lock(f"run-{name}").or_refuse(f"{name} is running. Undo once it has finished."):
        with db.transaction():
            where = "id IN (SELECT item FROM decisions WHERE run = ? AND +state = 'settled')"
            settled = stored_items(db, where, run)
            items = _without_verdict(db, name, settled)
            home.audit.record(
                "run.undone", release.digest, skill=name, run=run, items=len(items), by=by
            )
            earlier = db.value("SELECT coalesce(max(id), 0) FROM effects")
            for item in items:
                set_label(gate, item, None)
            db.executemany(
                "UPDATE decisions SET state = 'undone' WHERE item = ? AND skill = ?",
                ((item.id, name) for item in items),
            )
        gate.drain()
    unconfirmed = db.value(
        "SELECT count(*) FROM effects "
        "WHERE id > ? AND +skill = ? AND +state NOT IN ('done', 'failed')",
        (earlier, name),
    )
    return Undone(run, len(items), len(settled) - len(items), unconfirmed)


def _without_verdict(db: Database, skill: str, items: list[StoredItem]) -> list[StoredItem]:
    """A verdict covers its thread, but not another message that only shares its Message-ID."""
    where = "id IN (SELECT item FROM verdicts WHERE skill = ? AND NOT superseded)"
    judged = stored_items(db, where, skill)
    ids, refs = {item.id for item in judged}, defaultdict(set)
    for item in judged:
        if item.thread:
            refs[item.mailbox, item.thread].add(item.ref)
    return [
        item
        for item in items
        if item.id not in ids and refs.get((item.mailbox, item.thread), set()) <= {item.ref}
    ]
