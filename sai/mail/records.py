"""What the database knows about one live mailbox."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sai.errors import SaiError
from sai.mail.mailbox import WATCH_SECONDS
from sai.store.database import Database

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class Records:
    db: Database
    mailbox: str

    @property
    def account(self) -> str | None:
        sql = "SELECT account FROM mailbox_accounts WHERE mailbox = ?"
        account: str | None = self.db.value(sql, (self.mailbox,))
        return account

    def claim(self, account: str) -> None:
        """Bind the name to the account, or refuse: its ids would mean other messages there."""
        known = self.account
        if known == account:
            return
        if known and self.db.one("SELECT 1 FROM items WHERE mailbox = ?", (self.mailbox,)):
            raise SaiError(
                f"The mailbox '{self.mailbox}' holds the mail of {known}, not of {account}. Give "
                "the new one another name in config/mailboxes.yaml, or `sai disconnect` first."
            )
        with self.db.transaction():
            self.db.execute("DELETE FROM cursors WHERE mailbox = ?", (self.mailbox,))
            self.db.execute("REPLACE INTO mailbox_accounts VALUES (?, ?)", (self.mailbox, account))

    def watched(self, limit: int) -> list[sqlite3.Row]:
        """The key and thread of the messages handled lately, newest first."""
        return self.db.all(
            "SELECT key, thread FROM items WHERE mailbox = ? AND stored_at > ?"
            " ORDER BY id DESC LIMIT ?",
            (self.mailbox, time.time() - WATCH_SECONDS, limit),
        )

    def withheld(self) -> dict[str, int]:
        sql = "SELECT reason, count FROM withheld_mail WHERE mailbox = ? ORDER BY reason"
        return {row["reason"]: row["count"] for row in self.db.all(sql, (self.mailbox,))}

    def set_withheld(self, counts: Mapping[str, int]) -> None:
        rows = [(self.mailbox, reason, count) for reason, count in counts.items() if count]
        with self.db.transaction():
            self.db.execute("DELETE FROM withheld_mail WHERE mailbox = ?", (self.mailbox,))
            self.db.executemany("INSERT INTO withheld_mail VALUES (?, ?, ?)", rows)


def chunks(entries: Sequence[Entry], size: int) -> Iterator[Sequence[Entry]]:
    return (entries[start : start + size] for start in range(0, len(entries), size))
