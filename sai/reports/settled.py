"""Who settled a skill's items, by the day on which they arrived."""

from collections import Counter
from datetime import date, datetime, timedelta

from sai.store.database import Database


def active_skills(db: Database) -> list[str]:
    """Those that have decided something, in the order of their first decision."""
    rows = db.all(
        "WITH RECURSIVE found (skill) AS (SELECT min(skill) FROM decisions UNION ALL "
        "SELECT (SELECT min(skill) FROM decisions WHERE skill > found.skill) FROM found "
        "WHERE skill IS NOT NULL) SELECT skill FROM found WHERE skill IS NOT NULL "
        "ORDER BY (SELECT min(item) FROM decisions WHERE skill = found.skill)"
    )
    return [skill for (skill,) in rows]


def settled_by_day(db: Database, skill: str, days: int) -> dict[date, Counter[str]]:
    """Items by tier, or by state if none settled them, for the days up to the newest item."""
    newest = db.value(
        "SELECT hour FROM decision_counts WHERE skill = ? AND items ORDER BY hour DESC", (skill,)
    )
    if newest is None:
        return {}
    last = date.fromtimestamp(newest * 3600)
    found: dict[date, Counter[str]] = {}
    for day in (last - timedelta(back) for back in reversed(range(days))):
        midnight = datetime(day.year, day.month, day.day)
        rows = db.all(
            "SELECT outcome, sum(items) FROM decision_counts "
            "WHERE skill = ? AND hour >= ? AND hour < ? AND items GROUP BY outcome",
            (skill, midnight.timestamp() / 3600, (midnight + timedelta(1)).timestamp() / 3600),
        )
        if rows or found:
            found[day] = Counter(dict(map(tuple, rows)))
    return found
