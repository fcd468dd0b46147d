"""Ground truth. Call `record_verdict` only for something that a person did."""

import time
from typing import Literal, NamedTuple

from sai.store.database import Database

VerdictSource = Literal["ask", "group", "spot_check", "correction", "relabel", "filed"]
"""`group`: an answer about a sender covered this item, but the owner was not shown it."""


class Verdict(NamedTuple):
    id: int
    item: int
    label: str | None
    """None: the owner said only that SAI's label was wrong."""
    overruled: str | None
    source: VerdictSource
    note: str | None
    at: float


def record_verdict(
    db: Database, skill: str, item: int, label: str | None, source: VerdictSource, note: str = ""
) -> int:
    """It supersedes earlier verdicts on the item, and answers the item's asks."""
    key = (item, skill)
    with db.transaction():
        given = db.value("SELECT label FROM decisions WHERE item = ? AND skill = ?", key)
        db.execute("UPDATE verdicts SET superseded = 1 WHERE item = ? AND skill = ?", key)
        db.execute(
            "UPDATE asks SET state = 'answered' WHERE item = ? AND skill = ? AND +state = 'open'",
            key,
        )
        db.execute(  # no tier need try again
            "UPDATE decisions SET state = 'undecided' "
            "WHERE item = ? AND skill = ? AND +state = 'deferred'",
            key,
        )
        return db.insert(
            "verdicts",
            skill=skill,
            item=item,
            label=label,
            overruled=given if given != label else None,
            source=source,
            note=note or None,
            at=time.time(),
        )


def verdict_on(db: Database, skill: str, item: int) -> Verdict | None:
    row = db.one(
        f"SELECT {', '.join(Verdict._fields)} FROM verdicts "
        "WHERE item = ? AND skill = ? AND NOT superseded",
        (item, skill),
    )
    return Verdict(*row) if row else None
