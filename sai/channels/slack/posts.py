"""A reply as Slack posts: queued at the gate, and remembered with what each one offers."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sai.feedback.asks import Question
from sai.feedback.chat.news import mark_told
from sai.feedback.chat.replies import Offered, Reply
from sai.feedback.proposal_store import Proposal, open_proposals
from sai.feedback.waiting_effects import effect_lines
from sai.home import Home
from sai.policy import outbox
from sai.policy.effects import Effect
from sai.policy.gate import Gate
from sai.store.database import Database

SLACK = "slack"
MAX_BUCKET_BUTTONS = 20
MAX_DIFF_LINES = 40
MAX_EFFECT_CHARACTERS = 10_000
MEMORY_SECONDS = 30 * 86400

Part = dict[str, Any]


def queue(gate: Gate, channel: str, thread: str | None, reply: Reply) -> None:
    """Each proposal and effect gets a post of its own, so that ✅ can mean only one thing."""
    db = gate.home.db
    with db.transaction():
        for text, parts, offered in _posts(db, reply):
            # The key tells two equal posts apart when they are read back.
            args = {"text": text, "parts": parts, "thread": thread, "key": os.urandom(8).hex()}
            db.insert(
                "slack_posts",
                effect=gate.submit(Effect("chat.post", f"{SLACK}:{channel}", args)),
                channel=channel,
                thread=thread,
                offered=offered.to_json(),
                at=time.time(),
            )
        mark_told(db, SLACK, reply.offered.approvals)


def settle(db: Database) -> None:
    """Note where posts have landed, and drop their text, which may quote mail."""
    with db.transaction():
        where = "id IN (SELECT effect FROM slack_posts WHERE ts IS NULL)"
        for entry in outbox.entries(db, where):
            if entry.outcome.state not in ("queued", "started", "waiting"):
                ts = (entry.outcome.result or {}).get("ts", "")
                db.execute("UPDATE slack_posts SET ts = ? WHERE effect = ?", (ts, entry.id))
                outbox.erase(db, entry.id)
        db.execute("DELETE FROM slack_posts WHERE at < ?", (time.time() - MEMORY_SECONDS,))


def offered_by(db: Database, channel: str, ts: str) -> tuple[Offered, str] | None:
    """What one post offers, and its thread."""
    row = db.one("SELECT * FROM slack_posts WHERE channel = ? AND ts = ?", (channel, ts))
    return (Offered.from_json(row["offered"]), row["thread"] or ts) if row else None


def offered_in(home: Home, channel: str, thread: str | None) -> Offered:
    """The latest list of a thread or channel and, in a thread, all that still waits there."""
    rows = home.db.all(
        "SELECT offered FROM slack_posts WHERE channel = ?1 AND (?2 IS NULL OR ?2 IN (thread, ts)) "
        "ORDER BY effect DESC LIMIT 50",
        (channel, thread),
    )
    posts = [Offered.from_json(offered) for (offered,) in rows]
    if thread is None:
        return Offered(choices=next((it.choices for it in posts if it), ()))
    waiting = _waiting(home) & {id for post in posts for id in post.approvals}
    latest = next((it for it in posts if it.choices or it.questions), Offered())
    return replace(latest, approvals=sorted(waiting))


def open_threads(home: Home, channel: str) -> set[str]:
    """The threads in which a reaction could still mean something."""
    waiting, threads = _waiting(home), set()
    sql = "SELECT thread, offered, at FROM slack_posts WHERE channel = ? AND thread IS NOT NULL"
    for thread, stored, at in home.db.all(sql, (channel,)):
        offered = Offered.from_json(stored)
        if waiting & set(offered.approvals) or (offered.choices and at > time.time() - 3 * 86400):
            threads.add(thread)
    return threads


def _waiting(home: Home) -> set[str]:
    effects = outbox.needing_the_owner(home.db)
    return {*(str(it.id) for it in open_proposals(home)), *(f"e{it.id}" for it in effects)}


def _posts(db: Database, reply: Reply) -> Iterator[tuple[str, list[Part], Offered]]:
    if reply.text or reply.questions:
        numbered = [f"{n}. {choice.label}" for n, choice in enumerate(reply.choices, 1)]
        parts: list[Part] = [part for it in reply.questions for part in _question(it)]
        parts.append({"text": reply.how_to_answer()})
        parts.append({"buttons": [[str(n), str(n)] for n in range(1, len(numbered) + 1)]})
        text = "\n".join([reply.text or "These wait for you.", *numbered])
        yield text, parts, replace(reply.offered, approvals=[])
    for proposal in reply.proposals:
        yield proposal.heading, _proposal(proposal), Offered(approvals=[str(proposal.id)])
    for entry in reply.effects:
        id, text = f"e{entry.id}", "\n".join(effect_lines(db, entry))
        if len(text) > MAX_EFFECT_CHARACTERS:  # what cannot be read here is not approved here
            yield f"Effect {id} is too long to show here. See `sai proposals {id}`.", [], Offered()
        elif entry.outcome.state == "waiting":
            yield text, [_verdicts(id)], Offered(approvals=[id])
        else:
            yield text, [{"buttons": [["I have checked", f"reject {id}"]]}], Offered(approvals=[id])


def _proposal(proposal: Proposal) -> list[Part]:
    id, shown = proposal.id, proposal.shown
    diff = shown.diff[:MAX_DIFF_LINES]
    if len(diff) < len(shown.diff):
        diff.append(f"… `sai proposals {id}` shows more.")
    last = _verdicts(str(id))
    if shown.blockers:
        accept = f"Say `approve {id} accept {' '.join(shown.acceptable)}` to let that get worse."
        last = {"text": accept * bool(shown.acceptable), "buttons": last["buttons"][1:]}
    last["buttons"] += [[f"{name.capitalize()} the rule", f"{name} {id}"] for name in shown.offers]
    return [{"code": "\n".join(diff)}, {"text": "\n".join(proposal.findings())}, last]


def _verdicts(id: str) -> Part:
    return {
        "text": "React with ✅ to apply it, or with ❌ to reject it.",
        "buttons": [["Approve", f"approve {id}"], ["Reject", f"reject {id}"]],
    }


def _question(question: Question) -> list[Part]:
    buckets = question.buckets if len(question.buckets) <= MAX_BUCKET_BUTTONS else {}
    answers = [
        *([("Yes", "yes")] if question.guess else []),
        *((label, bucket) for bucket, label in buckets.items()),
        *([("None fits", "none")] if question.takes_label else []),
        *([("One by one", "split")] if question.count > 1 else []),
        ("Skip", "skip"),
    ]
    buttons = [[label, f"q{question.id} {answer}"] for label, answer in answers]
    return [{"text": "\n".join(question.lines()), "buttons": buttons}]
