"""Sending what the chat bots have queued."""

import logging

from sai.errors import Halt, SaiError
from sai.home import Home
from sai.overlay.history import active_release
from sai.policy.gate import Gate

log = logging.getLogger(__name__)


def send_queued(home: Home) -> bool:
    """Returns whether all is sent. What is not stays queued."""
    try:
        Gate(home, active_release(home), "sai").drain()
    except Halt:
        raise
    except SaiError as error:
        log.warning("Posts have to wait: %s", error)
        return False
    return True
