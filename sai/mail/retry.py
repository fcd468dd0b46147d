"""Trying again after a failure that may pass."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from sai.errors import Unavailable

PAUSES = (1, 2, 4, 8, 16, 32)
"""Seconds between attempts. Together they outlast a per-minute quota."""
UNREACHABLE_ATTEMPTS = 4
"""A machine that is offline should find that out quickly."""
OFFLINE = "cannot be reached"
"""In the error of a run that got no answer. Scheduled jobs wait longer before they tell of it."""

Result = TypeVar("Result")


class Passing(Unavailable):
    """The server is busy or broken for now."""


class Unreachable(Passing):
    """No answer came, so the request may or may not have been carried out."""


def pause(seconds: float) -> None:
    time.sleep(seconds * random.uniform(1, 1.25))


def patiently(action: Callable[[], Result]) -> Result:
    """Only for actions that do no harm when they happen twice."""
    unanswered = 0
    for seconds in PAUSES:
        try:
            return action()
        except Passing as error:
            unanswered += isinstance(error, Unreachable)
            if unanswered == UNREACHABLE_ATTEMPTS:
                raise
        pause(seconds)
    return action()
