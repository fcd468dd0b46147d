"""Carries out `owner.tell`: arg `text`. Each of the owner's channels passes it on."""

import time
from collections.abc import Sequence

from sai.home import Home
from sai.overlay.release import Release
from sai.policy.alerts import NOTICE_LIFE_SECONDS, tell_owner
from sai.policy.effects import Effect, Outcome

MAX_CHARS = 20_000


class OwnerConnector:
    def __init__(self, home: Home, release: Release, target: str) -> None:
        self.db = home.db

    def perform(self, effects: Sequence[Effect]) -> list[Outcome]:
        for effect in effects:
            tell_owner(self.db, _text(effect))
        return [Outcome("done")] * len(effects)

    def read_back(self, effects: Sequence[Effect]) -> list[Outcome]:
        sql = "SELECT 1 FROM notices WHERE text = ? AND at > ?"
        since = time.time() - NOTICE_LIFE_SECONDS
        return [
            Outcome("done" if self.db.value(sql, (_text(effect), since)) else "queued")
            for effect in effects
        ]


def _text(effect: Effect) -> str:
    return str(effect.args.get("text", ""))[:MAX_CHARS]
