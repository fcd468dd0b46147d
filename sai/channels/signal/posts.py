"""A reply as short Signal messages: queued at the gate, and remembered with what each offers."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sai.channels.signal.inbox import MEMORY_SECONDS, Message
from sai.feedback.chat.replies import Offered, Reply
from sai.feedback.waiting_effects import effect_lines
from sai.policy import outbox
from sai.policy.effects import Effect
from sai.policy.gate import Gate
from sai.store.database import Database

SIGNAL = "signal"
SHORT_CHARACTERS = 300
"""Paragraphs are sent together while they stay under this."""
MAX_CHARACTERS = 1500
MAX_DIFF_LINES = 40
MAX_EFFECT_CHARACTERS = 6000


class About(NamedTuple):
    offered: Offered
    is_chat: bool
    """It was the assistant that spoke."""


def queue(gate: Gate, number: str, replies: Sequence[Reply], is_chat: bool = False) -> None:
    """Each proposal and effect stands alone, so that ✅ can mean only one thing."""
    db = gate.home.db
    parts = [part for reply in replies for part in _parts(db, reply)]
    together = Offered(
        [choice for _, it in parts for choice in it.choices],
        [approval for _, it in parts for approval in it.approvals],
        [question for _, it in parts for question in it.questions],
    )
    for text, offered in parts:
        for piece in short_messages(text):
            args = {"text": piece, "key": os.urandom(8).hex()}  # its digest then gives nothing away
            db.insert(
                "signal_posts",
                effect=gate.submit(Effect("chat.post", f"{SIGNAL}:{number}", args)),
                number=number,
                offered=offered.to_json(),
                offered_with=together.to_json(),
                is_chat=is_chat,
                at=time.time(),
            )


def settle(db: Database) -> None:
    """Note when messages went out, and drop their text, which may quote mail."""
    with db.transaction():
        where = "id IN (SELECT effect FROM signal_posts WHERE sent_ms IS NULL)"
        for entry in outbox.entries(db, where):
            if entry.outcome.state not in ("queued", "started", "waiting"):
                sent = (entry.outcome.result or {}).get("sent_ms") or 0
                db.execute("UPDATE signal_posts SET sent_ms = ? WHERE effect = ?", (sent, entry.id))
                outbox.erase(db, entry.id)
        db.execute("DELETE FROM signal_posts WHERE at < ?", (time.time() - MEMORY_SECONDS,))


def about(db: Database, message: Message) -> About:
    """The message that it quotes, or else the last that the person can have seen when writing."""
    column, compare = ("offered", "=") if message.about_ms else ("offered_with", "<=")
    row = db.one(
        f"SELECT {column}, is_chat FROM signal_posts WHERE number = ? AND sent_ms > 0 "
        f"AND sent_ms {compare} ? ORDER BY effect DESC",
        (message.number, message.about_ms or message.sent_ms),
    )
    return About(Offered.from_json(row[0]), bool(row[1])) if row else About(Offered(), False)


def short_messages(text: str) -> list[str]:
    """Cut between paragraphs, never inside a block of code that fits in one message."""
    joined: list[str] = []
    for paragraph in re.split(r"\n{2,}", text.strip()):
        is_in_code = bool(joined) and joined[-1].count("```") % 2
        if is_in_code or (joined and len(joined[-1]) + len(paragraph) < SHORT_CHARACTERS):
            joined[-1] += f"\n\n{paragraph}"
        else:
            joined.append(paragraph)
    most = f".{{1,{MAX_CHARACTERS}}}"
    fitting = re.compile(rf"{most}\Z|{most}(?<=\n)|{most}(?<= )|{most}", re.DOTALL)
    return [it.strip() for whole in joined for it in fitting.findall(whole) if it.strip()]


def _parts(db: Database, reply: Reply) -> Iterator[tuple[str, Offered]]:
    opening = Reply(reply.text, reply.choices)
    yield opening.as_text(db), opening.offered
    for it in reply.proposals:
        diff, more = it.shown.diff[:MAX_DIFF_LINES], len(it.shown.diff) > MAX_DIFF_LINES
        diff += [f"… `sai proposals {it.id}` shows more."] * more
        step = _how_to_decide(str(it.id))
        if it.shown.blockers:
            accept = f"Say `approve {it.id} accept {' '.join(it.shown.acceptable)}` to allow that."
            step = f"{accept * bool(it.shown.acceptable)} ❌ rejects it.".strip()
        yield "\n".join([it.heading, *diff, *it.findings(), step]), Offered(approvals=[str(it.id)])
    for entry in reply.effects:
        id, text = f"e{entry.id}", "\n".join(effect_lines(db, entry))
        if len(text) > MAX_EFFECT_CHARACTERS:  # what cannot be read here is not approved here
            yield f"Effect {id} is too long to show here. See `sai proposals {id}`.", Offered()
        elif entry.outcome.state == "waiting":
            yield f"{text}\n{_how_to_decide(id)}", Offered(approvals=[id])
        else:
            yield f"{text}\nCheck it yourself, then say `reject {id}`.", Offered(approvals=[id])
    for question in reply.questions:
        yield "\n".join(question.lines()), Offered(questions=[question.id])
    yield reply.how_to_answer(), Offered()


def _how_to_decide(id: str) -> str:
    return f"React with ✅ or ❌, or say `approve {id}` or `reject {id}`."
