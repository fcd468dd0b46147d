"""Scripted models. They know the true bucket, get a stated share wrong, and keep their own bill."""

import random
import time
from typing import NamedTuple

from sai.items import NONE
from tests.fakes.models import Fault, Say, label
from tests.year.post import GIST

CLOUD_MODEL = "claude-haiku-4-5"
USD_PER_TOKEN = (1e-6, 5e-6)
WRONG = {"local": 0.20, "cloud": 0.03}


class Charge(NamedTuple):
    day: str
    """By the laptop's clock, as the caps are."""
    task: str
    usd: float


class ScriptedModels:
    def __init__(self, plan, on_call):
        self.truths = {it.gist: it.bucket for it in plan.letters}
        self.buckets = sorted(set(self.truths.values()))
        self.seed, self.thinking, self.on_call = plan.seed, plan.thinking_tokens, on_call
        self.down = set()
        self.task = ""
        self.bill = []

    def __call__(self, request):
        place = "local" if request.protocol == "ollama" else "cloud"
        self.on_call(f"model.{place}")
        if place in self.down:
            return Fault(503, "overloaded")
        shown = request.last.partition("\n")[2].rpartition("\n")[0]
        answer = Say(self._answer(place, shown[:GIST]))
        answer.usage = (len(request.text) // 4, len(answer.text) // 4 + self.thinking)
        if place == "cloud":
            usd = sum(n * price for n, price in zip(answer.usage, USD_PER_TOKEN, strict=True))
            self.bill.append(Charge(time.strftime("%Y-%m-%d"), self.task, usd))
        return answer

    def _answer(self, place, shown):
        if shown not in self.truths:  # one of the shipped eval cases
            return label(NONE, 0.3)
        truth = self.truths[shown]
        # One draw for both, so that what fools the cloud model fools the local one too.
        ease = random.Random(f"{self.seed} {shown}").random()
        luck = random.Random(f"{self.seed} {place} {shown}")
        if ease < WRONG[place]:
            other = luck.choice([bucket for bucket in self.buckets if bucket != truth])
            return label(other, round(1 - 0.6 * luck.random(), 2))
        return label(truth, round(1 - 0.4 * luck.random() ** 3, 2))
