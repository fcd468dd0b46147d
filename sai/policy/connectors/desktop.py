"""Carries out `notify.desktop`: shows the arg `text` as a notification on this machine."""

import html
import subprocess
import sys
from collections.abc import Sequence

from sai.home import Home
from sai.overlay.release import Release
from sai.policy.effects import Effect, Outcome

MAX_CHARS = 500
_SECONDS = 15
_APPLESCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "SAI"\nend run'


class DesktopConnector:
    def __init__(self, home: Home, release: Release, target: str) -> None:
        """There is nothing to open."""

    def perform(self, effects: Sequence[Effect]) -> list[Outcome]:
        return [_show(str(effect.args["text"])[:MAX_CHARS]) for effect in effects]

    def read_back(self, effects: Sequence[Effect]) -> list[Outcome]:
        return [Outcome("unknown", "a notification cannot be read back")] * len(effects)


def _show(text: str) -> Outcome:
    """The text is an argument, never part of a script, and no markup."""
    text = text.replace("\0", "")
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLESCRIPT, "--", text]
    else:
        command = ["notify-send", "--", "SAI", html.escape(text, False).replace("\\", "\\\\")]
    try:
        subprocess.run(command, input=b"", capture_output=True, timeout=_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return Outcome("failed", f"{command[0]} is missing, or there is no desktop")
    return Outcome("done")
