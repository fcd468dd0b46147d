"""From an error budget and past predictions to the confidence that a tier must reach."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from math import sqrt
from operator import attrgetter
from typing import NamedTuple

from sai.errors import SaiError
from sai.items import canonical

FORMAT = 1
DEFAULT_MAX_ERROR = 0.05
ASSURANCE = 0.8
"""How sure the binomial bound must be that a threshold keeps the budget."""
FIRST_ASSURANCE = 0.9
"""The same, on a short record, which is often a lucky one."""
SHORT_RECORD = 250
ALARM = 0.99
"""How sure it must be that a threshold overspends. It is high because the test is repeated."""
WINDOWS = (125, 250, 500, 1000, 2000)
"""Where input drifts, short windows forget old mistakes. Elsewhere only the longest is used."""
RECENT = (25, 100, 250)
"""Overspending in any of these windows overrules all older evidence."""
OWN_DOUBT = 3
"""Where input drifts, no single answer may be likelier to be wrong than this many budgets."""
DOUBT_PACE = {True: 4, False: 10}
"""The budgets of doubt that a long or clean record earns, with and without drift."""
LEAST_CONFIDENCE = 0.5
MIN_BATCH = 20
"""The fewest verdicts that a classifier learns from before its predictions count."""


class Trial(NamedTuple):
    """A prediction that was made before its verdict was known."""

    confidence: float
    guess: str
    expected: str | None
    """None: the owner said only that the guess was wrong."""

    @property
    def right(self) -> bool:
        return self.guess == self.expected


@dataclass(frozen=True)
class Evidence:
    """What a tier's threshold rests on. A release pins it, so the owner has approved it."""

    trials: Sequence[Trial]
    drifts: bool = False
    """Whether the confidences are a classifier's, on dated input."""
    maker: str = ""
    """Names the model, and the prompt, that it speaks for."""
    at: float = 0.0
    has_chances: bool = False
    """Whether a confidence is a fitted chance of being right. A classifier's is; an LLM's not."""

    def threshold(self, max_error: float) -> float | None:
        floor = max(LEAST_CONFIDENCE, 1 - self._most_doubt(max_error))
        return lowest_safe(self.trials, max_error, floor, WINDOWS if self.drifts else WINDOWS[-1:])

    def _most_doubt(self, max_error: float) -> float:
        """Luck and drift strike the doubtful answers first, so those must be earned."""
        if not self.has_chances:
            return 1.0
        least = 1 - OWN_DOUBT * max_error
        sure = [trial.right for trial in self.trials[-WINDOWS[-1] :] if trial.confidence >= least]
        is_no_luck = sure.count(False) <= _most_errors(max_error, 1 - ALARM)[len(sure)]
        share = 1 if is_no_luck else len(sure) / (len(sure) + SHORT_RECORD)
        earned = DOUBT_PACE[self.drifts] * share
        return max_error * (min(earned, OWN_DOUBT) if self.drifts else earned)

    def to_bytes(self) -> bytes:
        return canonical({**vars(self), "format": FORMAT, "trials": self.trials[-WINDOWS[-1] :]})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Evidence":
        stored = json.loads(content)
        if stored.pop("format") != FORMAT:
            raise SaiError("A tier's evidence was stored by a newer SAI. Install that one again.")
        return cls(**{**stored, "trials": [Trial(*trial) for trial in stored["trials"]]})


def lowest_safe(
    trials: Sequence[Trial],
    max_error: float,
    floor: float = 0.0,
    windows: Sequence[int] = WINDOWS[-1:],
) -> float | None:
    """The lowest threshold that the trials, oldest first, show to keep the budget; or None."""
    shown = {
        threshold
        for window in windows
        for threshold, accepted, wrong in tallies(trials[-window:])
        if keeps_budget(accepted, wrong, max_error, len(trials))
    }
    if all(trial.confidence < floor for trial in trials):
        return None
    candidates = sorted({max(threshold, floor) for threshold in shown})
    return next((each for each in candidates if not overspends(trials, each, max_error)), None)


def keeps_budget(accepted: int, wrong: int, max_error: float, trials: int) -> bool:
    """Whether the exact binomial (Clopper-Pearson) upper bound on the error is in the budget."""
    allowed = _most_errors(max_error, 1 - FIRST_ASSURANCE)[accepted]
    # A few accepted trials make a short record too, however many others there are.
    if trials >= SHORT_RECORD and allowed >= 0:
        allowed = _most_errors(max_error, 1 - ASSURANCE)[accepted]
    return wrong <= allowed


def overspends(trials: Sequence[Trial], threshold: float, max_error: float) -> bool:
    """Whether more of the latest accepted trials are wrong than chance would explain."""
    allowed = _most_errors(max_error, ALARM)
    for window in RECENT:
        accepted = [trial.right for trial in trials[-window:] if trial.confidence >= threshold]
        if accepted.count(False) - 1 > allowed[len(accepted)]:
            return True
    return False


def verdicts_needed(trials: Sequence[Trial], max_error: float) -> int:
    """How many more confident and right predictions it takes, at the least, to get a threshold."""
    states = [(1.0, 0, 0), *tallies(trials[-WINDOWS[-1] :])]
    best = {wrong: accepted for _, accepted, wrong in states}

    def is_enough(more: int) -> bool:
        return any(
            keeps_budget(min(accepted + more, WINDOWS[-1]), wrong, max_error, len(trials) + more)
            for wrong, accepted in best.items()
        )

    return bisect_left(range(WINDOWS[-1]), True, lo=1, key=is_enough)


def tallies(trials: Sequence[Trial]) -> Iterator[tuple[float, int, int]]:
    """For each threshold, from the highest down: how many it accepts, and how many wrongly."""
    accepted = wrong = 0
    by_confidence = attrgetter("confidence")
    for threshold, tied in groupby(sorted(trials, key=by_confidence, reverse=True), by_confidence):
        for trial in tied:
            accepted += 1
            wrong += not trial.right
        yield threshold, accepted, wrong


def interval(hits: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    z = 1.96
    middle = (hits + z * z / 2) / (total + z * z)
    spread = z * sqrt(hits * (total - hits) / max(total, 1) + z * z / 4) / (total + z * z)
    return max(0.0, middle - spread), min(1.0, middle + spread)


def percent(share: float) -> str:
    return f"{100 * share:g}%"


@cache
def _most_errors(rate: float, level: float) -> list[int]:
    """By n: the largest k for which P(Binomial(n, rate) <= k) is at most the level, or -1."""
    # Walks along the quantile, because importing scipy for it would slow every run.
    table, k, mass, below = [], 0, 1.0, 1.0
    for n in range(WINDOWS[-1] + 1):
        while below <= level:
            mass *= (n - k) / (k + 1) * rate / (1 - rate)
            below += mass
            k += 1
        table.append(k - 1)
        below -= rate * mass
        mass *= (n + 1) / (n + 1 - k) * (1 - rate)
    return table
