"""The datasets that grow at run time: true north and the disagreements."""

import time

from sai.files.cases import Case
from sai.store.database import Database


def case_id(item: int) -> str:
    """The id of the case that is made from a stored item."""
    return f"sai-item-{item}"


def append_case(db: Database, skill: str, dataset: str, case: Case) -> None:
    """A later case with the same id supersedes an earlier one."""
    db.insert(
        "cases",
        skill=skill,
        dataset=dataset,
        case_id=case.case_id,
        mailbox=case.mailbox or None,
        content=case.to_json().decode(),
        at=time.time(),
    )


def stored_cases(db: Database, skill: str, dataset: str) -> list[Case]:
    rows = db.all(
        "SELECT content FROM cases WHERE id IN "
        "(SELECT max(id) FROM cases WHERE skill = ? AND dataset = ? GROUP BY case_id) ORDER BY id",
        (skill, dataset),
    )
    return [Case.model_validate_json(row["content"]) for row in rows]
