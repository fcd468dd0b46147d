"""Carries out `mail.label`: args `key`, `add` and `remove`, on the mailbox in `target`."""

from collections.abc import Sequence

from sai.home import Home
from sai.mail.mailbox import LabelChange
from sai.mail.sources import Source, read_sources
from sai.mail.writers.open import open_labeller
from sai.overlay.release import Release
from sai.policy.effects import Effect, Outcome

_GONE = Outcome("failed", "the message is gone")
_UNCONFIRMED = Outcome("started", "the mailbox has not confirmed it")


class LabelConnector:
    def __init__(self, home: Home, release: Release, mailbox: str) -> None:
        # A file given to `run --input` is named by its path and stands in no settings.
        is_input = mailbox.startswith("/")
        source = (
            Source(source=mailbox, learn=False)
            if is_input
            else read_sources(release.files).get(mailbox)
        )
        self.db = home.db
        self.labeller = open_labeller(home, mailbox, source) if source else None

    def perform(self, effects: Sequence[Effect]) -> list[Outcome]:
        if self.labeller is None:
            return [Outcome("failed", "the mailbox is no longer connected")] * len(effects)
        changes = [self._change(effect) for effect in effects]
        confirmed = self.labeller.relabel(changes)
        outcomes = {True: Outcome("done"), False: _GONE, None: _UNCONFIRMED}
        return [outcomes[confirmed.get(change.key)] for change in changes]

    def read_back(self, effects: Sequence[Effect]) -> list[Outcome]:
        if self.labeller is None:
            return [Outcome("unknown", "the mailbox is no longer connected")] * len(effects)
        changes = [self._change(effect) for effect in effects]
        found = self.labeller.labels([change.key for change in changes])
        return [
            _compare(change, found[change.key]) if change.key in found else _UNCONFIRMED
            for change in changes
        ]

    def _change(self, effect: Effect) -> LabelChange:
        # A message's key can change while its effect waits, when an IMAP server renumbers.
        key = self.db.value("SELECT key FROM items WHERE id = ?", (effect.item,))
        add, remove = (tuple(effect.args.get(verb, ())) for verb in ("add", "remove"))
        return LabelChange(key or effect.args["key"], add, remove)


def _compare(change: LabelChange, labels: frozenset[str] | None) -> Outcome:
    if labels is None:
        return _GONE
    return Outcome("done" if change.is_met_by(labels) else "queued")
