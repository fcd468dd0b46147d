"""Anthropic's Message Batches. Answers land in the cache, where a later run finds them."""

import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, cast

from sai.errors import Halt, SaiError, Unavailable
from sai.llm.answers import Result
from sai.llm.prices import BATCH_SHARE
from sai.llm.protocol import Outage, Reply, Usage
from sai.policy.alerts import tell_owner
from sai.policy.budgets import give_back, settle
from sai.policy.effects import Effect
from sai.policy.models.cache import remember
from sai.policy.models.line import Call, Line, Meter

if TYPE_CHECKING:
    from sai.llm.providers.anthropic import AnthropicProvider

UNCONFIRMED_SECONDS = 3600
RESULTS_KEPT_SECONDS = 29 * 86400

_OURS = "FROM batch_requests JOIN holds ON holds.id = hold WHERE skill = ? AND model = ?"
WAITING = "It is in a Message Batch; a later run picks up the answer, within a day."


class Batches:
    def __init__(self, line: Line, role: str) -> None:
        self.line = line
        self.role = role
        self.db = line.ledger.db
        self.ours = line.gate.skill, line.model.name
        self.queued: dict[str, tuple[Call, Effect, int]] = {}
        self.collected = False

    @property
    def provider(self) -> "AnthropicProvider":
        return cast("AnthropicProvider", self.line.provider)

    def wait_for(self, key: str) -> None:
        """Raises while a batch holds this prompt, so that it is not paid for twice."""
        pending = "SELECT 1 FROM batch_requests WHERE key = ?"
        if not self.collected:
            self.collected = True
            self._collect()
        if self.db.value(pending, (key,)):
            raise Unavailable(WAITING)

    def add(self, call: Call, key: str, effect: Effect) -> Unavailable:
        if key not in self.queued:
            self.line.health.check(key)
            hold = self.line.ledger.reserve(self.line.claim(call, BATCH_SHARE))
            self.queued[key] = call, effect, hold
        return Unavailable(WAITING)

    def submit(self) -> SaiError | None:
        """Stored before it is sent, so that a kill in between cannot hide a batch."""
        queued, self.queued = self.queued, {}
        if not queued:
            return None
        rows = [(key, hold, call.mailbox, time.time()) for key, (call, _, hold) in queued.items()]
        try:
            with ExitStack() as permits:
                for _, effect, _ in queued.values():
                    permits.enter_context(self.line.gate.permit(effect, "model.batched"))
                self.db.executemany("INSERT INTO batch_requests VALUES (?, ?, NULL, ?, ?)", rows)
                batch = self.provider.submit({key: it[0].prompt for key, it in queued.items()})
                self.db.executemany(
                    "UPDATE batch_requests SET batch = ? WHERE key = ?",
                    [(batch, key) for key in queued],
                )
        except Halt:
            raise
        except SaiError as error:
            if not (isinstance(error, Outage) and error.billed):
                for _, _, hold in queued.values():
                    give_back(self.db, hold)
            if isinstance(error, Outage):
                self.line.health.went_down("", error)
            return error
        return None

    def _collect(self) -> None:
        batches = self.db.all(f"SELECT batch, max(at) {_OURS} GROUP BY batch", self.ours)
        for batch, at in batches:
            if time.time() - at > (RESULTS_KEPT_SECONDS if batch else UNCONFIRMED_SECONDS):
                self._give_up(batch)
            elif batch and not self.line.health.outage:
                try:
                    with self.line.gate.permit(Effect("model.cloud", self.role, {"batch": batch})):
                        replies = self.provider.results(batch)
                except Outage as error:
                    self.line.health.went_down("", error)
                else:
                    if replies is not None:
                        self._book(batch, replies)

    def _book(self, batch: str, replies: dict[str, Reply]) -> None:
        gate, rows = self.line.gate, []
        with self.db.transaction():
            for request in self.db.all(f"SELECT * {_OURS} AND batch = ?", (*self.ours, batch)):
                if not (reply := replies.get(request["key"])):
                    give_back(self.db, request["hold"])  # not charged; it is asked again
                    continue
                usage = reply.usage or Usage()
                meter = Meter(self.line.price, self.line.price.cost(usage) * BATCH_SHARE, usage)
                text = "" if reply.stop == "refused" else reply.text
                remember(self.db, request["key"], request["mailbox"], Result(text), meter.usd)
                settle(self.db, request["hold"], meter.usd, usage, failed=reply.stop != "done")
                rows.append(
                    {"event": "model.call", "release": gate.release.digest, "skill": gate.skill}
                    | self.line.audit_fields(request["tier"], meter)
                    | {"purpose": request["purpose"], "batch": batch, "prompt": request["key"]}
                )
            gate.home.audit.record_all(rows)

    def _give_up(self, batch: str | None) -> None:
        """Its holds stay, because it may have been charged."""
        with self.db.transaction():
            lost = f"DELETE FROM batch_requests WHERE key IN (SELECT key {_OURS} AND batch IS ?)"
            count = self.db.execute(lost, (*self.ours, batch)).rowcount
            tell_owner(
                self.db,
                f"It is unknown what became of a Message Batch of {count} items. Its highest "
                "possible cost stays counted against your caps, and the items are asked again.",
            )
