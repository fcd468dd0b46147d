"""Proposals as they are stored and shown. Every change of state is audited."""

import json
import re
import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sai.errors import SaiError
from sai.home import Home
from sai.overlay.history import current_activation

LIFE_SECONDS = 14 * 86400

State = Literal["open", "approved", "edited", "rejected", "superseded", "expired"]


@dataclass(frozen=True)
class Shown:
    """What the owner decides on, in lines of plain text."""

    notes: list[str] = field(default_factory=list)
    diff: list[str] = field(default_factory=list)
    evals: list[str] = field(default_factory=list)
    recent: str = ""
    """What it would have done to recent items."""
    blockers: list[str] = field(default_factory=list)
    acceptable: list[str] = field(default_factory=list)
    """The edge cases whose acceptance would lift every blocker, if that is possible."""
    offers: dict[str, str] = field(default_factory=dict)
    """What the owner may add to it, in words, by name."""


@dataclass(frozen=True)
class Proposal:
    id: int
    skill: str
    title: str
    author: str
    state: State
    at: float
    expires_at: float
    shown: Shown

    @property
    def status(self) -> str:
        return "blocked" if self.state == "open" and self.shown.blockers else self.state

    @property
    def heading(self) -> str:
        status = "" if self.status == "open" else f" ({self.status})"
        return f"Proposal {self.id}{status}: {self.title}"

    def findings(self) -> list[str]:
        """All that there is to say beside the heading and the diff."""
        shown = self.shown
        return [
            *shown.notes,
            *shown.evals,
            *([shown.recent] if shown.recent else []),
            *(f"Blocked: {blocker}" for blocker in shown.blockers),
            *(f"Say `{name} {self.id}` to {words}." for name, words in shown.offers.items()),
        ]

    def next_step(self) -> str:
        """On the command line."""
        approve, reject = f"sai approve {self.id}", f"`sai reject {self.id}` drops it."
        if self.status == "open":
            return f"`{approve}` applies it; {reject}"
        if self.shown.acceptable and self.state == "open":
            accepts = "".join(f" --accept {case_id}" for case_id in self.shown.acceptable)
            return f"`{approve}{accepts}` lets those cases get worse; {reject}"
        return f"It cannot be approved while the evals block it; {reject}" * (self.state == "open")

    def as_text(self) -> str:
        diff = [f"  {line}" for line in self.shown.diff]
        return "\n".join([self.heading, *diff, *self.findings(), self.next_step()]).rstrip()

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {**fields.pop("shown"), **fields, "state": self.status}


def open_proposals(home: Home) -> list[Proposal]:
    """Oldest first."""
    expire(home)
    return _select(home, "state = 'open' ORDER BY id")


def latest_proposals(home: Home, limit: int) -> list[Proposal]:
    """In any state, oldest first."""
    expire(home)
    return _select(home, "1 ORDER BY id DESC LIMIT ?", limit)[::-1]


def get_proposal(home: Home, ref: int | str) -> Proposal:
    expire(home)
    number = re.fullmatch(r"[p#]?([0-9]{1,15})", str(ref).strip().lower())
    for proposal in _select(home, "id = ?", int(number[1])) if number else ():
        return proposal
    raise SaiError(f"There is no proposal {ref}. `sai proposals` lists what waits.")


def require_open(proposal: Proposal) -> Proposal:
    if proposal.state != "open":
        raise SaiError(
            f"Proposal {proposal.id} no longer waits: it is {proposal.state}. "
            "`sai proposals` lists what does."
        )
    return proposal


def close(home: Home, proposal: int, state: State, by: str, release: str | None = None) -> None:
    """Refuses if another process has closed it first."""
    with home.db.transaction():
        require_open(_select(home, "id = ?", proposal)[0])
        release = release or current_activation(home).release
        home.audit.record(f"proposal.{state}", release, proposal=proposal, by=by)
        home.db.execute(
            "UPDATE proposals SET state = ?, closed_at = ? WHERE id = ?",
            (state, time.time(), proposal),
        )
        for table in ("proposal_files", "proposal_cases"):
            home.db.execute(f"DELETE FROM {table} WHERE proposal = ?", (proposal,))


def close_topic(home: Home, skill: str, topic: str, by: str) -> None:
    """Supersede what is open on this topic."""
    with home.db.transaction():
        for proposal in _select(home, "skill = ? AND topic = ? AND +state = 'open'", skill, topic):
            close(home, proposal.id, "superseded", by)


def expire(home: Home) -> None:
    """Close what has waited too long, and what follows from a verdict that no longer stands."""
    stands = "EXISTS (SELECT 1 FROM verdicts WHERE id = verdict AND NOT superseded)"
    where = f"state = 'open' AND (expires_at <= ? OR verdict IS NOT NULL AND NOT {stands})"
    now = time.time()
    if _select(home, where, now):
        with home.db.transaction():
            for it in _select(home, where, now):
                close(home, it.id, "expired" if it.expires_at <= now else "superseded", "sai")


def _select(home: Home, where: str, *values: object) -> list[Proposal]:
    columns = "id, skill, title, author, state, at, expires_at, shown"
    rows = home.db.all(f"SELECT {columns} FROM proposals WHERE {where}", values)
    return [Proposal(**{**row, "shown": Shown(**json.loads(row["shown"]))}) for row in rows]
