"""The questions that wait for the owner, the most informative first, and their answers."""

import json
import random
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from sqlite3 import Row
from typing import Any

from sai.errors import SaiError
from sai.feedback.naming import choose_skill, describe, label_of, short
from sai.feedback.verdicts import Judgement, judge
from sai.home import Home
from sai.overlay.history import active_release
from sai.skills.loader import Skill, load_skill
from sai.skills.threads import MAILBOX, THREAD
from sai.store.asks import LIFE_SECONDS, AskKind, expire_asks, open_ask
from sai.store.database import Database
from sai.store.items import StoredItem, load_item, stored_items
from sai.store.verdicts import VerdictSource, verdict_on

BATCH = 5
PAGE = 20
SPOT_CHECKS_A_DAY = 2
SPOT_CHECK_POOL = 1000
MORNING_HOUR = 8
MAX_RANKED = 2000
"""Only the newest asks are ranked, so that a huge backlog costs nothing more."""
MAX_SHOWN = 3
DISAGREEMENT_WEIGHT = 3
"""It shows where a tier errs, which is worth as much as a few undecided items."""
SKIP_WORDS = ("skip", "drop", "no", "ignore", "n/a")

_BY_HAND = "handle it yourself, then skip it"
_REASONS: dict[AskKind, str] = {
    "undecided": "undecided",
    "disagreement": "the models disagree",
    "spot_check": "spot check",
}


@dataclass(frozen=True)
class Question:
    id: int
    """Its newest ask. An answer covers that sender's asks up to this one, and no later mail."""
    skill: str
    kind: AskKind
    count: int
    items: Sequence[StoredItem]
    """The newest few."""
    snippet: str
    guess: str | None
    buckets: Mapping[str, str]
    """Labels by bucket id."""
    takes_label: bool = True
    """False for a skill that extracts or drafts: the owner does that job, and skips the ask."""

    def lines(self) -> list[str]:
        guess = self.buckets.get(self.guess or "", self.guess)
        reason = _REASONS[self.kind] + (f"; I say {guess}" if guess else "")
        reason += "" if self.takes_label else f"; {_BY_HAND}"
        if self.count == 1:
            snippet = [f"    {self.snippet}"] if self.snippet else []
            return [f"q{self.id} {describe(self.items[0])} ({reason})", *snippet]
        more = self.count - len(self.items)
        return [
            f"q{self.id} {self.count} messages from {short(self.items[0].sender)} ({reason})",
            *(f"    “{short(item.subject)}”" for item in self.items),
            *([f"    and {more} more"] if more else []),
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "id": f"q{self.id}",
            "skill": self.skill,
            "kind": self.kind,
            "count": self.count,
            "guess": self.guess,
            "items": [
                {"id": it.ref, "from": it.sender, "subject": it.subject} for it in self.items
            ],
        }


def questions(home: Home, limit: int = BATCH, without: Sequence[str] = ()) -> list[Question]:
    """Two of each five are spot checks, if there are any. `without` holds `topic_key`s."""
    db = home.db
    _draw_daily(db)
    groups = db.all(
        "SELECT skill, topic, max(kind = 'spot_check') AS is_check FROM (SELECT * FROM asks "
        "INDEXED BY open_asks_by_age WHERE state = 'open' AND at > ? ORDER BY at DESC LIMIT ?) "
        "GROUP BY skill, topic ORDER BY sum(iif(kind = 'disagreement', ?, 1)) DESC, max(id) DESC",
        (time.time() - LIFE_SECONDS, MAX_RANKED, DISAGREEMENT_WEIGHT),
    )
    left_out = set(without)
    groups = [row for row in groups if f"{row['skill']} {row['topic']}" not in left_out]
    checks, others = ([row for row in groups if row["is_check"] == it] for it in (1, 0))
    ordered: list[Row] = []
    while (checks or others) and len(ordered) < limit:
        due = len(ordered) % BATCH >= BATCH - SPOT_CHECKS_A_DAY
        ordered.append((checks if checks and (due or not others) else others).pop(0))
    return _questions(home, [(row["skill"], row["topic"]) for row in ordered])


def random_page(home: Home, size: int = PAGE) -> list[Question]:
    """Confident answers, drawn at random, to confirm at once."""
    sql = "SELECT skill, topic FROM asks WHERE kind = 'spot_check' AND +state = 'open' AND at > ?"
    since = (time.time() - LIFE_SECONDS,)
    with home.db.transaction():
        _draw(home.db, _skills(home.db), size - len(home.db.all(sql, since)))
    return _questions(home, [tuple(row) for row in home.db.all(sql, since)[:size]])


def answer(home: Home, answers: Mapping[int, str], by: str) -> str:
    """By question id: a bucket as typed, `none`, `yes` for the guess, `skip` or `split`."""
    db, release = home.db, active_release(home)
    skills: dict[str, Skill] = {}
    judged: dict[str, list[Judgement]] = defaultdict(list)
    skipped: dict[str, list[int]] = defaultdict(list)
    said = []
    for id, typed in answers.items():
        asks = _open_asks(db, id)
        name = asks[0]["skill"]
        skill = skills[name] = skills.get(name) or load_skill(release, name)
        word = "" if typed in skill.taxonomy.labels else typed.lower()
        if word == "split":
            rows = [(f"#{ask['item']}", ask["id"]) for ask in asks]
            db.executemany("UPDATE asks SET topic = ? WHERE id = ?", rows)
            said.append(f"q{id} is now {len(asks)} questions")
        elif word in SKIP_WORDS:
            skipped[name] += [ask["id"] for ask in asks]
            said.append(f"q{id} is skipped")
        elif not _takes_labels(skill):
            raise SaiError(f"{name} has no buckets. For q{id}, {_BY_HAND}.")
        else:
            chosen = _guess(db, skill, asks[0]["item"]) if word == "yes" else typed
            if chosen is None:
                raise SaiError(f"I have no guess for q{id}. Name its bucket.")
            bucket = choose_skill([skill], chosen)[1]
            source: VerdictSource = "spot_check" if asks[0]["kind"] == "spot_check" else "ask"
            ids = json.dumps([ask["item"] for ask in asks])
            items = stored_items(db, "id IN (SELECT value FROM json_each(?))", ids)
            judged[name] += [Judgement(item, bucket, source) for item in reversed(items)]
            count = f" ({len(items)} messages)" * (len(items) > 1)
            said.append(f"q{id} is {label_of(skill, bucket)}{count}")
    trouble = [judge(home, skills[it], judged[it], by, skipped[it]) for it in {*judged, *skipped}]
    return f"{'; '.join(said)}.{''.join(trouble)}"


def is_open(db: Database, question: int) -> bool:
    return bool(db.value("SELECT 1 FROM asks WHERE id = ? AND state = 'open'", (question,)))


def topic_key(db: Database, question: int) -> str:
    """The same for a later question about the same sender."""
    return db.value("SELECT skill || ' ' || topic FROM asks WHERE id = ?", (question,)) or ""


def this_morning() -> datetime:
    """When the day's questions became due. Counting 24 hours instead would drift into the night."""
    day = datetime.fromtimestamp(time.time()) - timedelta(hours=MORNING_HOUR)
    return day.replace(hour=MORNING_HOUR, minute=0, second=0, microsecond=0)


def _open_asks(db: Database, question: int) -> list[Row]:
    """Newest first."""
    asks = db.all(
        "SELECT a.* FROM asks AS q JOIN asks AS a USING (skill, topic) "
        "WHERE q.id = ? AND a.state = 'open' AND a.id <= q.id AND a.at > ? ORDER BY a.id DESC",
        (question, time.time() - LIFE_SECONDS),
    )
    if not asks:
        raise SaiError(f"Question q{question} no longer waits. `review` shows those that do.")
    return asks


def _questions(home: Home, topics: Sequence[tuple[str, str]]) -> list[Question]:
    db, found = home.db, []
    skills: dict[str, Skill] = {}
    release = active_release(home)
    expire_asks(db)
    for name, topic in topics:
        asks = db.all(
            "SELECT asks.*, items FROM ask_topics CROSS JOIN asks USING (skill, topic) "
            "WHERE state = 'open' AND skill = ? AND topic = ? ORDER BY at DESC, id DESC LIMIT ?",
            (name, topic, MAX_SHOWN),
        )
        try:
            skill = skills[name] = skills.get(name) or load_skill(release, name)
        except SaiError:
            continue  # it has been switched off or removed
        if not asks:
            continue
        newest, count, first = asks[0]["id"], asks[0]["items"], asks[0]["item"]
        content = load_item(db, first)
        items = [item for ask in asks for item in stored_items(db, "id = ?", ask["item"])]
        snippet = short(content.text, 160) if content else ""
        guess, labels = _guess(db, skill, first), skill.taxonomy.labels
        kind, labelled = asks[0]["kind"], _takes_labels(skill)
        found.append(Question(newest, name, kind, count, items, snippet, guess, labels, labelled))
    return found


def _takes_labels(skill: Skill) -> bool:
    writes = any("schema" in tier.config or tier.kind == "code" for tier in skill.manifest.cascade)
    return bool(skill.taxonomy.buckets) or not writes


def _guess(db: Database, skill: Skill, item: int) -> str | None:
    """The label that stands, or else the last tier's best guess."""
    verdict = verdict_on(db, skill.id, item)
    steps = db.value("SELECT steps FROM decisions WHERE item = ? AND skill = ?", (item, skill.id))
    labels = [*(step.get("label") for step in json.loads(steps or "[]")), verdict and verdict.label]
    return next((skill.taxonomy.find(label) for label in reversed(labels) if label), None)


def _draw_daily(db: Database) -> None:
    """Unanswered spot checks do not pile up: none is drawn while two wait."""
    now, morning = time.time(), this_morning().timestamp()
    recent = (
        "SELECT count(*) FROM asks WHERE kind = 'spot_check' AND skill = ? AND at > ? "
        "AND (+state = 'open' OR at BETWEEN ? AND ?)"
    )
    with db.transaction():
        for skill in _skills(db):
            drawn = db.value(recent, (skill, now - LIFE_SECONDS, morning, morning + 86400))
            _draw(db, [skill], SPOT_CHECKS_A_DAY - drawn)


def _draw(db: Database, skills: list[str], count: int) -> None:
    """Evenly from recent confident answers. Leaving out corrected ones would hide the errors."""
    pool = [
        (skill, item)
        for skill in skills * (count > 0)
        for (item,) in db.all(
            "SELECT item FROM (SELECT * FROM decisions WHERE +skill = ?1 ORDER BY item DESC "
            "LIMIT ?2) AS d WHERE state = 'settled' AND label IS NOT NULL AND at > ?3 "
            "AND tier NOT IN (?4, ?5) AND NOT EXISTS (SELECT 1 FROM asks "
            "WHERE item = d.item AND skill = ?1 AND kind = 'spot_check')",
            (skill, SPOT_CHECK_POOL, time.time() - LIFE_SECONDS, THREAD, MAILBOX),
        )
    ]
    for skill, item in random.sample(pool, max(0, min(count, len(pool)))):
        open_ask(db, skill, item, "spot_check")


def _skills(db: Database) -> list[str]:
    return [skill for (skill,) in db.all("SELECT DISTINCT skill FROM runs")]
