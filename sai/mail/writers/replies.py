"""Putting a reply among a mailbox's drafts, or sending it. No request is ever repeated blindly."""

import base64
from typing import Any, Protocol

from sai.errors import Unavailable
from sai.home import Home
from sai.mail.drafts import DRAFTER, SENDER, special_folder
from sai.mail.google.tokens import READER, Role
from sai.mail.replies import Reply, reply_subject
from sai.mail.sources import Source
from sai.store.disk import write_atomically


class ReplyWriter(Protocol):
    def write(self, reply: Reply) -> str:
        """Returns its id in the mailbox."""

    def find(self, reply: Reply) -> str | None:
        """Its id, if it can be seen there."""


def open_drafter(home: Home, source: Source | None) -> ReplyWriter:
    if source is None or source.is_local:
        return FileDrafter(home)
    if source.kind == "imap":
        return ImapDrafter(source)
    return RestWriter(home, DRAFTER) if source.transport == "rest" else McpDrafter(home)


class FileDrafter:
    """A file mailbox is never modified, so its drafts are files that a mail program opens."""

    def __init__(self, home: Home) -> None:
        self.folder = home.folder("drafts")

    def write(self, reply: Reply) -> str:
        write_atomically(self.folder / self._name(reply), b"X-Unsent: 1\r\n" + reply.as_bytes())
        return str(self.folder / self._name(reply))

    def find(self, reply: Reply) -> str | None:
        file = self.folder / self._name(reply)
        return str(file) if file.exists() else None

    def _name(self, reply: Reply) -> str:
        return f"{reply.message_id[:16]}.eml"


class ImapDrafter:
    def __init__(self, source: Source) -> None:
        from sai.mail.imap.session import ImapSession

        self.session = ImapSession(source.source, source.password_variable)
        with self.session:
            self.folder = self.session.do(lambda client: special_folder(client, "Drafts"))
        if self.folder is None:
            raise Unavailable(f"{self.session.address.host} has no Drafts folder. Create one.")

    def write(self, reply: Reply) -> str:
        user = self.session.address.user
        content = reply.as_bytes(user if "@" in user else "")

        def append(client: Any) -> None:
            if not self._holds(client, reply):  # the session tries again after a dropped line
                client.append(self.folder, content, flags=[b"\\Draft", b"\\Seen"])

        with self.session:
            self.session.do(append)
        return reply.message_id

    def find(self, reply: Reply) -> str | None:
        with self.session:
            held = self.session.do(lambda client: self._holds(client, reply))
        return reply.message_id if held else None

    def _holds(self, client: Any, reply: Reply) -> bool:
        client.select_folder(self.folder, readonly=True)
        return bool(client.search(["HEADER", "Message-ID", reply.message_id]))


class RestWriter:
    """Saves as the drafter and sends as the sender, each with its own token."""

    def __init__(self, home: Home, role: Role) -> None:
        from sai.mail.google.rest import Rest

        self.api, self.reader, self.sends = Rest(home, role), Rest(home, READER), role is SENDER

    def write(self, reply: Reply) -> str:
        users = self.api.service.users()
        raw = base64.urlsafe_b64encode(reply.as_bytes()).decode()
        message = {"raw": raw, "threadId": reply.original.thread}
        if self.sends:
            return str(self.api.once(users.messages().send(userId="me", body=message))["id"])
        return str(
            self.api.once(users.drafts().create(userId="me", body={"message": message}))["id"]
        )

    def find(self, reply: Reply) -> str | None:
        users, query = self.reader.service.users(), f"rfc822msgid:{reply.message_id}"
        if self.sends:
            page = self.reader.call(users.messages().list(userId="me", q=f"in:sent {query}"))
        else:
            page = self.reader.call(users.drafts().list(userId="me", q=query))
        return next((it["id"] for it in page.get("messages") or page.get("drafts") or ()), None)


class McpDrafter:
    def __init__(self, home: Home) -> None:
        from sai.mail.google.mcp import Mcp

        self.api = Mcp(home, DRAFTER)

    def write(self, reply: Reply) -> str:
        created = self.api.once(
            "create_draft",
            to=[reply.original.sender],
            subject=reply_subject(reply.original),
            body=reply.body,
            replyToMessageId=reply.key,
        )
        return str(created["id"])

    def find(self, reply: Reply) -> str | None:
        """Google writes the message, so it has no id that SAI could look for."""
        return None
