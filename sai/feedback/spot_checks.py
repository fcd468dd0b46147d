"""Drawing confident answers at random for the owner to check. Corrections alone are biased."""

import random
import time
from datetime import datetime, timedelta

from sai.skills.threads import MAILBOX, THREAD
from sai.store.asks import LIFE_SECONDS, open_ask
from sai.store.database import Database

A_DAY = 2
MAX_WAITING = 5
POOL = 1000
MORNING_HOUR = 8


def this_morning() -> datetime:
    """When the day's questions became due. Counting 24 hours instead would drift into the night."""
    day = datetime.fromtimestamp(time.time()) - timedelta(hours=MORNING_HOUR)
    return day.replace(hour=MORNING_HOUR, minute=0, second=0, microsecond=0)


def draw_daily(db: Database) -> None:
    """Unanswered spot checks do not pile up: none is drawn while five wait."""
    now, morning = time.time(), this_morning().timestamp()
    recent = (
        "SELECT total(at BETWEEN ? AND ?), total(state = 'open') FROM asks "
        "WHERE kind = 'spot_check' AND skill = ? AND at > ?"
    )
    with db.transaction():
        for skill in _skills(db):
            ((today, waiting),) = db.all(
                recent, (morning, morning + 86400, skill, now - LIFE_SECONDS)
            )
            draw(db, int(min(A_DAY - today, MAX_WAITING - waiting)), skill)


def draw(db: Database, count: int, only: str | None = None) -> None:
    """Evenly from recent confident answers. Leaving out corrected ones would hide the errors."""
    if count <= 0:
        return
    pool = [
        (skill, item)
        for skill in ([only] if only else _skills(db))
        for (item,) in db.all(
            "SELECT item FROM (SELECT * FROM decisions WHERE +skill = ?1 ORDER BY item DESC "
            "LIMIT ?2) AS d WHERE state = 'settled' AND label IS NOT NULL AND at > ?3 "
            "AND tier NOT IN (?4, ?5) AND NOT EXISTS (SELECT 1 FROM asks "
            "WHERE item = d.item AND skill = ?1 AND kind = 'spot_check')",
            (skill, POOL, time.time() - LIFE_SECONDS, THREAD, MAILBOX),
        )
    ]
    for skill, item in random.sample(pool, min(count, len(pool))):
        open_ask(db, skill, item, "spot_check")


def _skills(db: Database) -> list[str]:
    return [skill for (skill,) in db.all("SELECT DISTINCT skill FROM runs")]
