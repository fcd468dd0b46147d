"""Carries out `mail.draft` and `mail.send`: args `to`, `subject` and `body`, about one item.

Whatever a skill requests, a reply goes only to the verified sender of the stored item.
"""

import time
from collections.abc import Sequence

from sai.errors import SaiError, Unavailable
from sai.home import Home
from sai.mail.drafts import SENDER
from sai.mail.replies import MAX_BODY_CHARS, Reply, reply_subject, why_no_reply
from sai.mail.retry import Passing
from sai.mail.sources import read_sources
from sai.mail.writers.replies import ReplyWriter, RestWriter, open_drafter
from sai.overlay.release import Release
from sai.policy.alerts import clear_alert, raise_alert
from sai.policy.effects import Effect, Outcome
from sai.store.items import load_item, stored_items

_UNKNOWN = Outcome("unknown", "the mailbox does not show whether it happened")


class DraftConnector:
    def __init__(self, home: Home, release: Release, mailbox: str) -> None:
        self.home, self.mailbox = home, mailbox
        self.source = read_sources(release.files).get(mailbox)
        self.writer: ReplyWriter | None = None
        self.refusal = "the mailbox is no longer connected"
        self.open()

    def open(self) -> None:
        if self.source or self.mailbox.startswith("/"):
            self.writer = open_drafter(self.home, self.source)

    def perform(self, effects: Sequence[Effect]) -> list[Outcome]:
        return [self._perform(effect) for effect in effects]

    def read_back(self, effects: Sequence[Effect]) -> list[Outcome]:
        """A reply that is not found may have been sent or deleted since, so none is queued."""
        return [self._read_back(effect) for effect in effects]

    def _perform(self, effect: Effect) -> Outcome:
        reply, at = self._reply(effect), time.time()
        if isinstance(reply, str) or self.writer is None:
            return Outcome("failed", reply if isinstance(reply, str) else self.refusal)
        alert = f"{effect.action}:{self.mailbox}"
        try:
            saved = self.writer.write(reply)
        except Passing as error:  # it may have arrived all the same
            return Outcome("started", str(error))
        except Unavailable as error:
            raise_alert(self.home.db, alert, "An approved reply is held up.", str(error))
            return Outcome("queued", str(error))
        except SaiError as error:
            return Outcome("failed", str(error))
        clear_alert(self.home.db, alert)
        return _done(saved, at)

    def _read_back(self, effect: Effect) -> Outcome:
        reply = self._reply(effect)
        found = self.writer.find(reply) if self.writer and isinstance(reply, Reply) else None
        return _done(found, time.time()) if found else _UNKNOWN

    def _reply(self, effect: Effect) -> Reply | str:
        """Or else why there is none."""
        stored = stored_items(self.home.db, "id = ? AND mailbox = ?", effect.item, self.mailbox)
        item = load_item(self.home.db, stored[0].id) if stored else None
        if item is None:
            return "SAI does not have the message that it would answer"
        if reason := why_no_reply(item):
            return f"SAI never answers this message: {reason}"
        body = effect.args.get("body")
        if effect.args != {"to": item.sender, "subject": reply_subject(item), "body": body}:
            return "a reply goes to the original's sender alone, under the original's subject"
        if not isinstance(body, str) or not 0 < len(body.strip()) <= MAX_BODY_CHARS:
            return f"a reply needs a text of at most {MAX_BODY_CHARS:,} characters"
        return Reply(item, stored[0].key, body)


class SendConnector(DraftConnector):
    def open(self) -> None:
        self.refusal = "SAI sends only through Gmail over REST; save a draft instead"
        if self.source and self.source.kind == "gmail" and self.source.transport == "rest":
            self.writer = RestWriter(self.home, SENDER)


def _done(id: str, at: float) -> Outcome:
    return Outcome("done", id if id.startswith("/") else "", {"id": id, "at": at})
