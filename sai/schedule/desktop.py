"""Passing SAI's notices on to the desktop, each once."""

from sai.errors import SaiError
from sai.home import Home
from sai.overlay.history import active_release
from sai.overlay.layers import public_layer
from sai.overlay.release import Release
from sai.policy.alerts import mark_told, untold
from sai.policy.effects import Effect
from sai.policy.gate import Gate

MAX_AT_ONCE = 5


def show_notices(home: Home, channel: str) -> None:
    try:
        release = active_release(home)
    except SaiError:  # That the release is damaged is the very thing to tell.
        release = Release(public_layer())
    gate = Gate(home, release, "sai")
    with home.db.transaction():
        for notice in untold(home.db, channel)[-MAX_AT_ONCE:]:
            gate.submit(Effect("notify.desktop", args={"text": notice.text}))
            mark_told(home.db, channel, notice)
    gate.drain()
