"""What SAI did on one day, for skills that report on it."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from sai.policy import outbox
from sai.policy.budgets import NANO, committed
from sai.store import asks
from sai.store.database import Database

MAIL_SKILL = "email-tagger"
UNDECIDED = "undecided"
SUBJECTS_A_BUCKET = 3

# The owner's verdict counts for more than the decision.
_MAIL = """
    SELECT CASE WHEN v.id THEN v.label WHEN d.state = 'settled' THEN d.label END AS bucket, subject
    FROM items CROSS JOIN decisions AS d ON d.item = items.id AND d.skill = ?
    LEFT JOIN verdicts AS v ON v.item = d.item AND v.skill = d.skill AND NOT v.superseded
    WHERE coalesce(received_at, stored_at) >= ? AND coalesce(received_at, stored_at) < ?
    ORDER BY coalesce(received_at, stored_at) DESC
"""


@dataclass(frozen=True)
class Activity:
    mail: dict[str, int] = field(default_factory=dict)
    """How many messages arrived that day, by bucket or `undecided`, the fullest first."""
    subjects: dict[str, list[str]] = field(default_factory=dict)
    """Those of the newest few, by bucket."""
    spend_usd: float = 0.0
    questions: int = 0
    approvals: int = 0
    """`questions` and `approvals` are those that wait now."""


def activity_on(db: Database, day: date) -> Activity:
    start, end = (datetime.combine(day + timedelta(n), time()).timestamp() for n in (0, 1))
    now = datetime.now().timestamp()
    found: dict[str, list[str]] = {}
    for bucket, subject in db.execute(_MAIL, (MAIL_SKILL, start, end)):
        found.setdefault(bucket or UNDECIDED, []).append(subject)
    fullest = sorted(found.items(), key=lambda entry: (-len(entry[1]), entry[0]))
    return Activity(
        {bucket: len(subjects) for bucket, subjects in fullest},
        {bucket: subjects[:SUBJECTS_A_BUCKET] for bucket, subjects in fullest},
        (committed(db, str(day)) - committed(db, str(day + timedelta(1)))) / NANO,
        asks.waiting(db).questions,
        len(outbox.needing_the_owner(db))
        + db.value(
            "SELECT count(*) FROM proposals WHERE state = 'open' AND expires_at > ?", (now,)
        ),
    )
