"""The live check of a mailbox, for `connect` and `doctor`. It changes nothing there."""

from sai.home import Home
from sai.mail.sources import Source, open_live
from sai.mail.writers.open import open_live_labeller
from sai.overlay.release import Release
from sai.policy.effects import Effect
from sai.policy.gate import Gate


def check_mailbox(home: Home, release: Release, name: str, source: Source) -> str:
    """Describes a Gmail or IMAP mailbox in a line, or raises with the repair."""
    with Gate(home, release, "sai").permit(Effect("mail.check", name)):
        found = open_live(home, name, source).check()
        open_live_labeller(home, name, source).check()
    return found
