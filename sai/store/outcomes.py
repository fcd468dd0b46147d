"""What the owner made of a skill's output."""

import time
from typing import Literal

from sai.store.database import Database

Outcome = Literal["approved", "edited", "rejected", "overridden"]


def record_outcome(db: Database, skill: str, subject: str, ref: str, outcome: Outcome) -> None:
    """For what no verdict, proposal or effect records, such as the fate of a saved draft."""
    db.execute(
        "REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?)", (skill, subject, ref, outcome, time.time())
    )
