"""A thread carries one bucket, and the owner's word on it stands."""

from collections.abc import Callable, Sequence
from functools import cached_property

from sai.cascade.tier import Answer, Decision
from sai.items import NONE
from sai.mail.label_names import fold
from sai.mail.sources import read_sources
from sai.policy.gate import Gate
from sai.skills.known_labels import known_labels
from sai.skills.labels import set_label
from sai.skills.loader import Skill
from sai.store.asks import close_ask
from sai.store.database import Database
from sai.store.items import StoredItem, stored_items

THREAD, MAILBOX = "thread", "mailbox"
"""They stand where a tier's name would: the thread's bucket, and a label that was there."""

# Two messages with one Message-ID look like a thread, but neither is a reply to the other.
_OTHERS = "mailbox = ? AND thread = ? AND thread != '' AND ref != ?"


def thread_of(db: Database, item: StoredItem) -> list[StoredItem]:
    return [item, *stored_items(db, _OTHERS, item.mailbox, item.thread, item.ref)]


def cover_thread(skill: Skill, gate: Gate, item: StoredItem, bucket: str | None) -> None:
    """After a verdict on the item, queue the labels of its whole thread. `drain` sets them.

    None means only that the label was wrong: it comes off, and nothing takes its place.
    """
    db, label = gate.home.db, skill.taxonomy.labels.get(bucket or "")
    with db.transaction():
        for message in thread_of(db, item):
            key = (message.id, skill.id)
            if message.id != item.id:
                db.execute(
                    "UPDATE verdicts SET superseded = 1 "
                    "WHERE item = ? AND skill = ? AND label IS NOT ?",
                    (*key, bucket),
                )
            if bucket:
                close_ask(db, skill.id, message.id)
            if skill.sets_labels:
                known = known_labels(db, message.id)
                present = [name for name in skill.taxonomy.labels.values() if fold(name) in known]
                set_label(gate, message, label, remove=present)


class Threads:
    """Stands around the cascade. What a thread has settled costs no model call."""

    def __init__(self, skill: Skill, db: Database) -> None:
        self.skill, self.db = skill, db
        self.buckets = {fold(label): id for id, label in skill.taxonomy.labels.items()}
        self.settled: dict[tuple[str, str], tuple[str, str | None]] = {}
        """This run's last id and bucket by thread: a batch is stored later, a dry run never."""

    @cached_property
    def live(self) -> set[str]:
        sources = read_sources(self.skill.release.files)
        return {name for name, source in sources.items() if not source.is_local}

    def decide(self, batch: Sequence[Decision], ask: Callable[[Sequence[Decision]], None]) -> None:
        """In rounds of one message a thread, so that the later ones can follow it."""
        if not self.skill.sets_labels or not (self.live or self._has_verdicts(batch)):
            ask(batch)
            return
        waiting = [decision for decision in batch if not decision.problem]
        while waiting:
            firsts: dict[object, tuple[Decision, set[str]]] = {}
            later = []
            for decision in waiting:
                thread = (decision.mailbox, decision.item.thread or decision.key)
                if thread in firsts:
                    later.append(decision)
                else:
                    firsts[thread] = (decision, self._settle(decision))
            ask([decision for decision, _ in firsts.values() if not decision.answer])
            for decision, wrong in firsts.values():
                if decision.label in wrong:
                    self._withdraw(decision)
                if decision.label not in (None, NONE) and decision.item.thread:
                    item = decision.item
                    self.settled[decision.mailbox, item.thread] = (item.id, decision.label)
            waiting = later

    def _settle(self, decision: Decision) -> set[str]:
        """Settle it if no tier is needed. Returns the buckets that the owner called wrong."""
        item, is_live = decision.item, decision.mailbox in self.live
        for label in decision.labels if is_live else ():
            if bucket := self.buckets.get(fold(label)):
                _answer(decision, MAILBOX, bucket, f"it already had the label {label}")
                return set()
        where = (self.skill.id, decision.mailbox, item.thread, item.id)
        joined = f"ON item = items.id AND skill = ? WHERE {_OTHERS}"
        verdicts = self.db.all(
            f"SELECT label, overruled FROM items CROSS JOIN verdicts {joined} "
            "AND NOT superseded ORDER BY verdicts.id DESC",
            where,
        )
        find = self.skill.taxonomy.find
        if verdicts and (bucket := find(verdicts[0]["label"] or "")):
            _answer(decision, THREAD, bucket, "your verdict on this thread")
            return set()
        wrong = {bucket for row in verdicts if (bucket := find(row["overruled"] or ""))}
        if is_live:  # In a file, which is an archive, each message is decided by itself.
            sql = (
                f"SELECT ref, label FROM items CROSS JOIN decisions {joined} AND +state = 'settled'"
            )
            earlier = [tuple(row) for row in self.db.all(f"{sql} ORDER BY items.id", where)]
            if last := self.settled.get((decision.mailbox, item.thread)):
                earlier.append(last)
            for ref, label in reversed(earlier):
                if (
                    ref != item.id
                    and (bucket := find(label or ""))
                    and bucket not in {NONE, *wrong}
                ):
                    _answer(decision, THREAD, bucket, f"as {ref} in the same thread")
                    break
        return wrong

    def _withdraw(self, decision: Decision) -> None:
        reason = f"you took {decision.label} off this thread"
        asks = self.skill.manifest.has_tier("human")
        decision.steps.append(Answer("asked" if asks else "abstained", reason, tier=THREAD))
        decision.answer = None

    def _has_verdicts(self, batch: Sequence[Decision]) -> bool:
        sql = "SELECT 1 FROM verdicts WHERE skill = ? LIMIT 1"
        return any(it.item.thread for it in batch) and bool(self.db.one(sql, (self.skill.id,)))


def _answer(decision: Decision, tier: str, bucket: str, reason: str) -> None:
    decision.answer = Answer("answered", reason, bucket, 1.0, tier=tier, kind=tier)
    decision.steps.append(decision.answer)
