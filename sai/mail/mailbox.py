"""What every transport offers. Reading and writing are apart, so only the gate can write."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from sai.items import Item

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
class Page:
    arrivals: Sequence[Arrival] = ()
    cursor: str | None = None
    """Where the next run may start once this page is stored. None keeps the old cursor."""
    progress: float | None = None
    """The share of the work done so far, from 0 to 1, where that is known."""


class Mailbox(Protocol):
    def changes(self, cursor: str | None, unseen: Unseen) -> Iterator[Page]:
        """What is new since the cursor, a page at a time. Never modifies the mailbox."""


@dataclass(frozen=True, slots=True)
class LabelChange:
    key: str
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()


class Labeller(Protocol):
    def relabel(self, changes: Sequence[LabelChange]) -> Mapping[str, bool]:
        """Make the changes. By key: True if the mailbox confirmed it, False if the message is gone.

        A key that is left out is not confirmed; it is read back on a later run.
        """

    def labels(self, keys: Sequence[str]) -> Mapping[str, frozenset[str] | None]:
        """Read back each message's labels; None if it is gone. A key left out is not known."""
