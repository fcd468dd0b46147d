"""Labels of file mailboxes. The files are never modified, so the labels live in the database."""

import json
from collections.abc import Mapping, Sequence

from sai.mail.mailbox import LabelChange
from sai.store.database import Database


class FileLabeller:
    def __init__(self, db: Database, mailbox: str) -> None:
        self.db = db
        self.mailbox = mailbox

    def relabel(self, changes: Sequence[LabelChange]) -> Mapping[str, bool]:
        remove = "DELETE FROM file_labels WHERE mailbox = ? AND key = ? AND label = ?"
        add = "INSERT OR IGNORE INTO file_labels VALUES (?, ?, ?)"
        with self.db.transaction():
            for change in changes:
                for sql, labels in ((remove, change.remove), (add, change.add)):
                    for label in labels:
                        self.db.execute(sql, (self.mailbox, change.key, label))
        return {change.key: True for change in changes}

    def labels(self, keys: Sequence[str]) -> Mapping[str, frozenset[str] | None]:
        found = dict.fromkeys(keys, frozenset[str]())
        for key, label in self.db.execute(
            "SELECT key, label FROM file_labels"
            " WHERE mailbox = ? AND key IN (SELECT value FROM json_each(?))",
            (self.mailbox, json.dumps(list(keys))),
        ):
            found[key] |= {label}
        return found
