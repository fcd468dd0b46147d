"""What every transport offers. Reading and writing are apart, so only the gate can write."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from sai.items import Item
from sai.mail.label_names import fold

DAY = 86_400
RECENT_SECONDS = 7 * DAY
"""How far back the first run on a live mailbox reaches."""
QUIET_FLOOR = 25
"""If nothing arrived in that time, it takes this many of the newest messages."""
WATCH_SECONDS = 14 * DAY
"""How long relabels are looked for where the server does not report them."""

Unseen = Callable[[Sequence[str]], list[str]]
"""Given message keys, returns those not stored yet, so that the others are never fetched."""


@dataclass(frozen=True, slots=True)
class Arrival:
    key: str
    """The transport's id for the message; a content digest for files."""
    item: Item
    labels: tuple[str, ...] = ()
    """The labels or folder that it already has, without the provider's own system labels."""
    problem: str | None = None
    """Why the message could not be read. It is then set aside."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """The labels seen on a message. Whose doing they are, no server says."""

    key: str
    present: frozenset[str]
    absent: frozenset[str] | None = None
    """The labels known to be off it. None means every other label."""
    is_reset: bool = False
    """The server may have lost its labels, so a difference is nobody's verdict."""


@dataclass(frozen=True, slots=True)
class Page:
    arrivals: Sequence[Arrival] = ()
    cursor: str | None = None
    """Where the next run may start once this page is stored. None keeps the old cursor."""
    progress: float | None = None
    """The share of the work done so far, from 0 to 1, where that is known."""
    sightings: Sequence[Sighting] = ()
    """Messages whose labels may have changed. They are taken in before the arrivals."""


class Mailbox(Protocol):
    def changes(self, cursor: str | None, unseen: Unseen) -> Iterator[Page]:
        """What is new since the cursor, a page at a time. Never modifies the mailbox."""


@dataclass(frozen=True, slots=True)
class Selection:
    """Which older mail a backfill takes. Sent mail, drafts, spam and trash never match."""

    since: float | None = None
    query: str = ""
    """In Gmail's search syntax, or as IMAP SEARCH criteria."""


class LiveMailbox(Mailbox, Protocol):
    def seconds_for(self, messages: int) -> float:
        """About how long reading and labelling so many takes, within the provider's quota."""

    def search(self, selection: Selection) -> list[str]:
        """All matching keys at once, so that labelling them cannot shift the pages."""

    def read(self, keys: Sequence[str]) -> Iterator[Page]:
        """These messages. A key that is left out could not be read now."""

    def filed(self, limit: int) -> Iterator[Page]:
        """The newest messages that carry a label or lie in a folder of the owner's."""

    def check(self) -> str:
        """Reach the mailbox and describe it in a line, or raise with the repair."""


@dataclass(frozen=True, slots=True)
class LabelChange:
    key: str
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def is_met_by(self, labels: Iterable[str]) -> bool:
        """Whether a message with these labels shows the change, however they are spelled there."""
        found = {fold(label) for label in labels}
        return found.issuperset(map(fold, self.add)) and found.isdisjoint(map(fold, self.remove))


class Labeller(Protocol):
    def relabel(self, changes: Sequence[LabelChange]) -> Mapping[str, bool]:
        """Make the changes. By key: True if the mailbox confirmed it, False if the message is gone.

        A key that is left out is not confirmed; it is read back on a later run.
        """

    def labels(self, keys: Sequence[str]) -> Mapping[str, frozenset[str] | None]:
        """Read back each message's labels; None if it is gone. A key left out is not known."""


class LiveLabeller(Labeller, Protocol):
    def check(self) -> None:
        """Raise with the repair if labels could not be set. It changes nothing."""
