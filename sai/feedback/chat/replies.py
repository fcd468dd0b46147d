"""What SAI says, as data that each channel shows in its own way."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sai.errors import SaiError
from sai.feedback.asks import Question
from sai.feedback.chat.commands import Command
from sai.feedback.proposal_store import LIFE_SECONDS, Proposal
from sai.feedback.waiting_effects import effect_text
from sai.policy.outbox import Entry
from sai.store.database import Database

HOW_TO_ANSWER = (
    "Answer with the question and a bucket, as in `q{id} {bucket}`; or with `yes` for my guess, "
    "`none`, `skip`, or `split` to take a sender's messages one by one."
)


class Choice(NamedTuple):
    label: str
    command: Command


@dataclass(frozen=True)
class Reply:
    text: str = ""
    choices: Sequence[Choice] = ()
    """The owner picks one by its number, counted from 1."""
    proposals: Sequence[Proposal] = ()
    effects: Sequence[Entry] = ()
    questions: Sequence[Question] = ()

    @property
    def proposal(self) -> Proposal | None:
        return next(iter(self.proposals), None)

    @property
    def offered(self) -> "Offered":
        ids = [*(str(it.id) for it in self.proposals), *(f"e{it.id}" for it in self.effects)]
        return Offered([it.command for it in self.choices], ids, [it.id for it in self.questions])

    def as_text(self, db: Database) -> str:
        numbered = [f"  {n}. {choice.label}" for n, choice in enumerate(self.choices, 1)]
        parts = [
            "\n".join([self.text, *numbered]),
            *(proposal.as_text() for proposal in self.proposals),
            *(effect_text(db, entry) for entry in self.effects),
            "\n".join(line for question in self.questions for line in question.lines()),
            self.how_to_answer(),
        ]
        return "\n\n".join(part for part in parts if part)

    def how_to_answer(self) -> str:
        for it in (it for it in self.questions if it.takes_label):
            return HOW_TO_ANSWER.format(id=it.id, bucket=next(iter(it.buckets), "BUCKET"))
        return f"`q{self.questions[0].id} skip` takes one off the list." if self.questions else ""


@dataclass(frozen=True)
class Offered:
    """What a bare "2", "approve" or "finance" refers to."""

    choices: Sequence[Command] = field(default_factory=list)
    approvals: Sequence[str] = field(default_factory=list)
    questions: Sequence[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.choices or self.approvals or self.questions)

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> "Offered":
        stored = json.loads(text)
        return cls(**{**stored, "choices": [Command(*it) for it in stored["choices"]]})


def picked(command: Command, offered: Offered) -> Command:
    is_yes = not command.target.isdigit()
    if is_yes and offered.questions:
        return Command("answer", f"q{offered.questions[0]}", "yes")
    number = int(len(offered.choices) == 1) if is_yes else int(command.target)
    if 1 <= number <= len(offered.choices):
        return offered.choices[number - 1]
    if offered.choices:
        raise SaiError(f"Pick a number from 1 to {len(offered.choices)}.")
    if offered.approvals:
        raise SaiError(f"To apply it, say `approve {offered.approvals[0]}`.")
    raise SaiError("There is no list to pick from here. `help` shows what I can do.")


def joined(replies: Sequence[Reply]) -> Reply:
    """Only the last list can be picked from."""
    return replace(
        next((it for it in reversed(replies) if it.choices), Reply()),
        text="\n".join(it.text for it in replies if it.text),
        proposals=[proposal for it in replies for proposal in it.proposals],
        effects=[effect for it in replies for effect in it.effects],
        questions=[question for it in replies for question in it.questions],
    )


def remember(db: Database, conversation: str, offered: Offered) -> None:
    with db.transaction():
        db.execute("DELETE FROM conversations WHERE at < ?", (time.time() - LIFE_SECONDS,))
        sql = "REPLACE INTO conversations VALUES (?, ?, ?)"
        db.execute(sql, (conversation, offered.to_json(), time.time()))


def recall(db: Database, conversation: str) -> Offered:
    sql = "SELECT offered FROM conversations WHERE name = ? AND at > ?"
    stored = db.value(sql, (conversation, time.time() - LIFE_SECONDS))
    return Offered.from_json(stored) if stored else Offered()
