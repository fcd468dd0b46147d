"""What a channel has yet to bring to the owner unasked."""

import time
from collections.abc import Collection

from sai.feedback import asks
from sai.feedback.chat.commands import Topic
from sai.feedback.chat.replies import Reply
from sai.feedback.proposal_store import open_proposals
from sai.feedback.spot_checks import this_morning
from sai.home import Home
from sai.policy import alerts, outbox
from sai.store.database import Database

DAY = 86400
ASK_AGAIN_SECONDS = 7 * DAY
QUIET_SECONDS = 2.5 * DAY
"""Spot checks alone are not urgent, so they gather for three days."""
MEMORY_SECONDS = 90 * DAY
GRACE_SECONDS = 60
"""What the owner settles where it came up need not be announced elsewhere."""
MAX_AT_ONCE = 5
IGNORED_BATCHES = 3
"""After so many without any answer, questions come once a week."""


def news(home: Home, channel: str, topics: Collection[Topic]) -> list[tuple[Topic, Reply]]:
    """Call it in the transaction that queues the posts, since it marks them as told."""
    db, found = home.db, list[tuple[Topic, Reply]]()
    for notice in alerts.untold(db, channel)[:MAX_AT_ONCE] if "notices" in topics else ():
        alerts.mark_told(db, channel, notice)
        found.append(("notices", Reply(notice.text)))
    if "approvals" in topics:
        told = _told(db, channel, MEMORY_SECONDS)
        waiting = [
            *(Reply(proposals=[it]) for it in open_proposals(home) if _is_ripe(it.at)),
            *(Reply(effects=[it]) for it in outbox.needing_the_owner(db) if _is_ripe(it.at)),
        ]
        for reply in [it for it in waiting if it.offered.approvals[0] not in told][:MAX_AT_ONCE]:
            mark_told(db, channel, reply.offered.approvals)
            found.append(("approvals", reply))
    if "asks" in topics and (batch := _daily_batch(home, channel)):
        found.append(("asks", Reply("I have a few questions for you.", questions=batch)))
    return found


def mark_told(db: Database, channel: str, subjects: Collection[str]) -> None:
    """For proposals and effects that a reply has shown: `reply.offered.approvals`."""
    now = time.time()
    db.execute("DELETE FROM told WHERE at < ?", (now - MEMORY_SECONDS,))
    db.executemany("REPLACE INTO told VALUES (?, ?, ?)", [(channel, it, now) for it in subjects])


def _daily_batch(home: Home, channel: str) -> list[asks.Question]:
    """One a calendar day, and after one not before the next morning."""
    db, today = home.db, time.strftime("batch %Y-%m-%d", time.localtime(time.time()))
    told = _told(db, channel, ASK_AGAIN_SECONDS)
    if told & {today, f"batch {this_morning():%Y-%m-%d}"}:
        return []
    quiet_for = _seconds_since_batch(db, channel)
    if quiet_for < ASK_AGAIN_SECONDS and _is_ignored(db, channel):
        return []
    asked = [asks.topic_key(db, int(it[1:])) for it in told if it[0] == "q" and it[1:].isdigit()]
    batch = asks.questions(home, asks.BATCH, without=asked)
    if not batch or (all(it.kind == "spot_check" for it in batch) and quiet_for < QUIET_SECONDS):
        return []
    mark_told(db, channel, [today, *(f"q{it.id}" for it in batch)])
    return batch


def _seconds_since_batch(db: Database, channel: str) -> float:
    """One from a time when the clock was ahead does not count."""
    sql = "SELECT max(at) FROM told WHERE channel = ? AND subject LIKE 'batch %' AND at <= ?"
    return time.time() - float(db.value(sql, (channel, time.time())) or 0)


def _is_ignored(db: Database, channel: str) -> bool:
    unanswered: int = db.value(
        "SELECT count(*) FROM told WHERE channel = ?1 AND subject LIKE 'batch %' "
        "AND at <= ?2 AND at > (SELECT coalesce(max(at), 0) FROM owner_acts)",
        (channel, time.time()),
    )
    return unanswered >= IGNORED_BATCHES


def _is_ripe(at: float) -> bool:
    """Also what was made while the clock was ahead."""
    return abs(time.time() - at) > GRACE_SECONDS


def _told(db: Database, channel: str, seconds: float) -> set[str]:
    sql = "SELECT subject FROM told WHERE channel = ? AND at > ?"
    return {subject for (subject,) in db.all(sql, (channel, time.time() - seconds))}
