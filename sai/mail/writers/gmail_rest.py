"""Setting Gmail labels through the REST API."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from sai.mail.gmail.rest import RestMailbox
from sai.mail.google.http import Rejected
from sai.mail.google.rest import Rest
from sai.mail.google.tokens import LABELLER
from sai.mail.mailbox import LabelChange
from sai.mail.records import chunks
from sai.mail.writers.changes import confirmed, grouped, merged

IDS_PER_REQUEST = 1_000


class RestLabeller:
    def __init__(self, reader: RestMailbox) -> None:
        self.reader = reader
        self.history_id: str | None = None

    @cached_property
    def api(self) -> Rest:
        return Rest(self.reader.home, LABELLER)

    @cached_property
    def users(self) -> Any:
        return self.api.service.users()

    def relabel(self, changes: Sequence[LabelChange]) -> Mapping[str, bool]:
        changes = merged(changes)
        self.reader.labels.ensure([name for one in changes for name in one.add], self._create)
        before = self.history_id or self.reader.profile()["historyId"]
        if rejected := self._modify(changes, IDS_PER_REQUEST):
            # One id that Gmail no longer knows may spoil its whole request.
            self._modify([change for change in changes if change.key in rejected], 1)
        # batchModify answers with nothing. History confirms a thousand changes in a request or
        # two; only what it does not show is read back message by message.
        history = self.reader.history(before)
        self.history_id = history.id if history else None
        shown = {c.key: True for c in changes if history and self._shows(history.labels[c.key], c)}
        doubtful = [change for change in changes if change.key not in shown]
        return shown | confirmed(doubtful, self.labels([change.key for change in doubtful]))

    def labels(self, keys: Sequence[str]) -> Mapping[str, frozenset[str] | None]:
        return self.reader.current_labels(keys) if keys else {}

    def check(self) -> None:
        self.api.call(self.users.labels().list(userId="me"))

    def _modify(self, changes: Sequence[LabelChange], size: int) -> set[str]:
        """Returns the keys whose request was rejected."""
        ids, messages = self.reader.labels.ids, self.users.messages()
        bodies = [
            {"ids": some, "addLabelIds": ids(add), "removeLabelIds": ids(remove)}
            for (add, remove), keys in grouped(changes).items()
            for some in chunks(keys, size)
            if ids(add + remove)
        ]
        requests = {str(n): messages.batchModify(userId="me", body=b) for n, b in enumerate(bodies)}
        failed = [n for n, reply in self.api.batch(requests).items() if isinstance(reply, Rejected)]
        return {key for number in failed for key in bodies[int(number)]["ids"]}

    def _shows(self, seen: dict[str, bool], change: LabelChange) -> bool:
        ids = self.reader.labels.ids
        wanted = dict.fromkeys(ids(change.remove), False) | dict.fromkeys(ids(change.add), True)
        return bool(wanted) and wanted.items() <= seen.items()

    def _create(self, name: str) -> str:
        return str(
            self.api.call(self.users.labels().create(userId="me", body={"name": name}))["id"]
        )
