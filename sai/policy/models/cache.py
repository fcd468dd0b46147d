"""Answers kept by model and prompt, so that asking again is free and gives the same result."""

import time
from dataclasses import replace

from sai.items import canonical, sha256
from sai.llm.answers import Result, read_reply
from sai.llm.protocol import BadAnswer, Prompt, Reply
from sai.llm.registry import Model
from sai.store.database import Database

FORMAT = 1
TOUCH_AFTER_SECONDS = 86400  # a hit is a read, except about once a day


def answer_key(model: Model, prompt: Prompt) -> str:
    messages = [[m.role, m.text, [sha256(image) for image in m.images]] for m in prompt.messages]
    served = [model.provider, model.model, model.base_url, model.effort]
    return sha256(canonical([FORMAT, served, {**vars(prompt), "messages": messages}]))


def recall(db: Database, key: str, prompt: Prompt) -> Result | None:
    row = db.one("SELECT * FROM answers WHERE key = ?", (key,))
    if row is None:
        return None
    if row["unclaimed_usd"] or row["used_at"] < time.time() - TOUCH_AFTER_SECONDS:
        db.execute(
            "UPDATE answers SET unclaimed_usd = 0, used_at = ? WHERE key = ?", (time.time(), key)
        )
    try:
        result = read_reply(prompt, Reply(row["text"], "done", None))
    except BadAnswer as error:  # a batch's answers are checked only now, with their prompt at hand
        db.execute("DELETE FROM answers WHERE key = ?", (key,))
        error.cost_usd = row["unclaimed_usd"]
        raise
    return replace(result, probability=row["probability"], cost_usd=row["unclaimed_usd"])


def remember(
    db: Database, key: str, mailbox: str, result: Result, unclaimed_usd: float = 0
) -> None:
    with db.transaction(durable=False):
        db.execute(
            "INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)",
            (key, mailbox, result.text, result.probability, unclaimed_usd, time.time()),
        )


def purge_answers(db: Database, mailbox: str) -> None:
    """Answers of no known mailbox go too: an eval case or a chat may have drawn on this one."""
    with db.transaction():
        db.execute("DELETE FROM answers WHERE mailbox IN (?, '')", (mailbox,))
        db.execute("DELETE FROM batch_requests WHERE mailbox = ?", (mailbox,))


def prune_answers(db: Database, before: float) -> int:
    """Drop answers last used before that time, with old bookkeeping. Totals of spend stay."""
    day = time.strftime("%Y-%m-%d", time.localtime(before))
    with db.transaction():
        db.execute("DELETE FROM strikes WHERE at < ?", (before,))
        db.execute("DELETE FROM overflows WHERE day < ?", (day,))
        db.execute("DELETE FROM spend_scopes WHERE day < ?", (day,))
        return db.execute("DELETE FROM answers WHERE used_at < ?", (before,)).rowcount
