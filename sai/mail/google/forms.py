"""Google's approval forms. They wait here for the owner; SAI never answers one by itself."""

import json
import time
from dataclasses import dataclass
from typing import Any

from sai.errors import SaiError, Unavailable
from sai.home import Home
from sai.store.database import Database

COMMAND = "sai connect gmail --approve"
LIFE_SECONDS = 2 * 86400
"""For a form that Google no longer raises, and for an answer that it never came to ask for."""


class ApprovalNeeded(Unavailable):
    def __init__(self, tool: str) -> None:
        super().__init__(f"Google asks for your approval before {tool}. Run `{COMMAND}`.")


class Declined(Unavailable):
    def __init__(self, tool: str) -> None:
        super().__init__(f"You declined Google's form for {tool}. The next run asks again.")


@dataclass(frozen=True)
class Form:
    id: int
    product: str
    tool: str
    message: str
    choices: list[str]


def take_answer(db: Database, product: str, tool: str, form: dict[str, Any]) -> str | None:
    """Use up the owner's answer to this very question, or else put the question to them."""
    field = form.get("requestedSchema", {}).get("properties", {}).get("approval_choice", {})
    offered = field.get("enum") or [option["const"] for option in field.get("oneOf", ())]
    message = "".join(c if c.isprintable() else " " for c in str(form.get("message", "")))
    question = (product, tool, message, json.dumps(offered or ["ALLOW_ONCE", "DENY_ONCE"]))
    same = "FROM google_forms WHERE product = ? AND tool = ? AND message = ? AND choices = ?"
    now = time.time()
    with db.transaction():
        row = db.one(f"SELECT answer {same} AND at > ?", (*question, now - LIFE_SECONDS))
        if row is None:
            # A new id, so that an answer to the question it replaces cannot land on it.
            newest = db.value("SELECT max(id) FROM google_forms") or 0
            sql = "REPLACE INTO google_forms VALUES (?, ?, ?, ?, ?, NULL, ?)"
            db.execute(sql, (newest + 1, *question, now))
        elif row["answer"]:
            db.execute(f"DELETE {same}", question)
    return row["answer"] if row else None


def waiting_forms(db: Database) -> list[Form]:
    sql = "SELECT * FROM google_forms WHERE answer IS NULL AND at > ? ORDER BY id"
    return [
        Form(row["id"], row["product"], row["tool"], row["message"], json.loads(row["choices"]))
        for row in db.all(sql, (time.time() - LIFE_SECONDS,))
    ]


def answer_form(home: Home, release: str, form: Form, typed: str) -> None:
    """The answer goes to Google when the call that raised the form is next made."""
    choice = typed.strip().upper()
    if choice not in form.choices:
        raise SaiError(f"Google does not offer '{typed}'. Use one of: {', '.join(form.choices)}.")
    home.audit.record("form.answered", release, form=f"{form.product}.{form.tool}", choice=choice)
    sql = "UPDATE google_forms SET answer = ?, at = ? WHERE id = ?"
    home.db.execute(sql, (choice, time.time(), form.id))
