"""Setting Gmail labels through Google's MCP server, one message a call."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from sai.mail.gmail.mcp import McpMailbox
from sai.mail.google.http import Rejected
from sai.mail.google.mcp import Mcp
from sai.mail.google.tokens import BROAD_LABELLER
from sai.mail.mailbox import LabelChange
from sai.mail.writers.changes import confirmed, merged


class McpLabeller:
    def __init__(self, reader: McpMailbox) -> None:
        self.reader = reader

    @cached_property
    def api(self) -> Mcp:
        return Mcp(self.reader.home, BROAD_LABELLER)

    def relabel(self, changes: Sequence[LabelChange]) -> Mapping[str, bool]:
        changes, labels = merged(changes), self.reader.labels
        labels.ensure([name for change in changes for name in change.add], self._create)
        found: dict[str, frozenset[str] | None] = {}
        for change in changes:
            ids = {
                "addLabelIds": labels.ids(change.add),
                "removeLabelIds": labels.ids(change.remove),
            }
            if ids := {name: value for name, value in ids.items() if value}:
                with suppress(Rejected):  # Reading it back tells whether it is gone.
                    reply = self.api.call("update_message_labels", messageId=change.key, **ids)
                    found[change.key] = labels.names(reply.get("labelIds", ()))
        doubtful = [change.key for change in changes if change.key not in found]
        return confirmed(changes, {**found, **self.labels(doubtful)})

    def labels(self, keys: Sequence[str]) -> Mapping[str, frozenset[str] | None]:
        return self.reader.current_labels(keys) if keys else {}

    def check(self) -> None:
        self.api.call("list_labels")

    def _create(self, name: str) -> str:
        return str(self.api.call("create_label", displayName=name)["labelId"])
