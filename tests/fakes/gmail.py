"""A Gmail account in memory: messages, labels, search and history. It follows `time.time()`."""

import email
import email.policy
import threading
import time
from dataclasses import dataclass
from functools import cached_property

SYSTEM = ("INBOX", "SENT", "DRAFT", "SPAM", "TRASH", "UNREAD", "STARRED", "IMPORTANT", "CHAT")


class GoogleError(Exception):
    def __init__(self, status, message, reason="invalid"):
        self.status = status
        self.body = {"error": {"code": status, "message": message, "errors": [{"reason": reason}]}}


@dataclass
class Message:
    id: str
    thread: str
    raw: bytes
    at: float
    labels: set
    withheld: str | None = None
    """The reason for which the MCP server keeps it back."""

    @cached_property
    def parsed(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)

    def summary(self):
        return {"id": self.id, "threadId": self.thread, "labelIds": sorted(self.labels)}


class Gmail:
    def __init__(self, address="owner@example.com"):
        self.address = address
        self.lock = threading.RLock()
        self.messages = {}
        self.labels = {name: name for name in SYSTEM}
        self.history = []
        self.history_id = self.oldest_history = 1000

    def deliver(self, raw, labels=("INBOX", "UNREAD"), at=None, thread=None, withheld=None):
        with self.lock:
            id = f"{0x18C0000000000000 + self._tick():x}"
            ids = {self._label_id(name) for name in labels}
            message = Message(id, thread or id, raw, at or time.time(), ids, withheld)
            self.messages[id] = message
            self._record(messagesAdded=[{"message": message.summary()}])
            return id

    def relabel(self, id, add=(), remove=()):
        """By name, as the owner does it."""
        with self.lock:
            self.modify(id, [*map(self._label_id, add)], [*map(self._label_id, remove)])

    def names(self, id):
        """A message's labels without Gmail's own."""
        return {self.labels[label] for label in self.messages[id].labels if label not in SYSTEM}

    def expire_history(self):
        self.oldest_history = self._tick()

    def delete_label(self, name):
        id = self._label_id(name)
        for message in self.messages:
            self.modify(message, remove=[id])
        del self.labels[id]

    def message(self, id):
        if id not in self.messages:
            raise GoogleError(404, "Requested entity was not found.", "notFound")
        return self.messages[id]

    def create_label(self, name):
        if name.upper() in (*SYSTEM, "MUTED"):
            raise GoogleError(400, "Invalid label name")
        if name.lower() in (known.lower() for known in self.labels.values()):
            raise GoogleError(409, "Label name exists or conflicts", "aborted")
        id = f"Label_{self._tick()}"
        self.labels[id] = name
        return id

    def modify(self, id, add=(), remove=()):
        if unknown := {*add, *remove} - self.labels.keys():
            raise GoogleError(400, f"Invalid label: {unknown}")
        message = self.message(id)
        added, removed = set(add) - message.labels, set(remove) & message.labels
        message.labels = (message.labels | added) - removed
        for kind, ids in (("labelsRemoved", removed), ("labelsAdded", added)):
            if ids:
                self._record(**{kind: [{"message": message.summary(), "labelIds": sorted(ids)}]})

    def search(self, query=""):
        """Newest first, without spam and trash."""
        tests = [self._term(term) for term in query.split()]
        found = self.messages.values()
        for test in [*tests, lambda message: not message.labels & {"SPAM", "TRASH"}]:
            found = filter(test, found)
        return sorted(found, key=lambda message: (message.at, message.id), reverse=True)

    def _term(self, term):
        if term.startswith("-"):
            test = self._term(term[1:])
            return lambda message: not test(message)
        operator, _, value = term.lower().partition(":")
        return {
            "after": lambda m: m.at >= int(value),
            "in": lambda m: value.upper() in m.labels,
            "has": lambda m: value == "userlabels" and bool(self.names(m.id)),
            "label": lambda m: value in (self.labels[id].lower() for id in m.labels),
            "larger": lambda m: len(m.raw) > int(value),
            "from": lambda m: value in m.parsed["From"].lower(),
            "subject": lambda m: value in m.parsed["Subject"].lower(),
            "rfc822msgid": lambda m: (
                value.strip("<>") == m.parsed["Message-ID"].strip("<>").lower()
            ),
        }[operator]

    def _label_id(self, name):
        known = {label.lower(): id for id, label in self.labels.items()}
        return known.get(name.lower()) or self.create_label(name)

    def _tick(self):
        self.history_id += 3  # Gmail's ids are not contiguous.
        return self.history_id

    def _record(self, **changes):
        self.history.append({"id": str(self._tick()), **changes})
