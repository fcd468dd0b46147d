"""The last tier. It settles nothing: the item waits, and the runner stores an ask."""

from collections.abc import Sequence

from sai.cascade.tier import Answer, Context, Decision, TierSpec

_ASKED = Answer("asked", "waits for you in `sai review`")
_NOT_YET = Answer("abstained", "not asked, since a tier will try again")


class HumanTier:
    def __init__(self, spec: TierSpec, context: Context) -> None:
        """It has no settings."""

    def answer(self, decisions: Sequence[Decision]) -> list[Answer]:
        return [_NOT_YET if decision.has("deferred") else _ASKED for decision in decisions]
