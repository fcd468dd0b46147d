"""The Google roles for replies, and finding out what the owner did with a draft."""

import re
from typing import Any, Literal

from sai.home import Home
from sai.items import Item
from sai.mail.google.tokens import READER, Role
from sai.mail.sources import Source

DRAFTER = Role("drafter", ("gmail.drafts.create",), "save drafts", "sai connect drafts")
BROAD_DRAFTER = Role("drafter", ("gmail.compose",), "save drafts", "sai connect drafts")
SENDER = Role("sender", ("gmail.send",), "send mail", "sai connect drafts --send")

Fate = Literal["sent", "edited", "discarded"]
Found = tuple[str | None, bool]
"""The text of the owner's first reply since the draft was saved, and whether it is still there."""


def fate_of(
    home: Home, source: Source, original: Item, draft: str, body: str, saved_at: float
) -> Fate | None:
    """None while the draft waits."""
    if source.kind == "imap":
        sent, waits = _over_imap(source, original, saved_at)
    elif source.transport == "rest":
        sent, waits = _over_rest(home, original, draft, saved_at)
    else:
        sent, waits = _over_mcp(home, original, saved_at)
    if sent is None:
        return None if waits else "discarded"
    return "sent" if own_words(sent) == own_words(body) else "edited"


def own_words(text: str) -> list[str]:
    """Without the quoted original, the line that introduces it and the signature."""
    own, *quoted = re.split(r"^>", text.replace("\r\n", "\n"), maxsplit=1, flags=re.MULTILINE)
    if quoted and own.rstrip().endswith(":"):
        own = own.rstrip().rpartition("\n\n")[0]
    return re.split(r"^-- ?$", own, maxsplit=1, flags=re.MULTILINE)[0].split()


def special_folder(client: Any, use: Literal["Drafts", "Sent"]) -> str | None:
    folder: str | None = client.find_special_folder(f"\\{use}".encode())
    return folder


def _over_rest(home: Home, original: Item, draft: str, saved_at: float) -> Found:
    from sai.mail.gmail.common import from_raw
    from sai.mail.google.http import Rejected
    from sai.mail.google.rest import Rest

    api = Rest(home, READER)
    users = api.service.users()
    # The draft first: one that is sent between the two requests must not look discarded.
    try:
        waits = bool(api.call(users.drafts().get(userId="me", id=draft, format="minimal")))
    except Rejected:
        waits = False
    pages = api.pages(users.messages().list, userId="me", q=f"in:sent after:{int(saved_at)}")
    sent = [it for page in pages for it in page.get("messages", ())]
    for message in reversed(sent):
        if message["threadId"] == original.thread:
            request = users.messages().get(userId="me", id=message["id"], format="raw")
            return from_raw(api.call(request)).item.text, waits
    return None, waits


def _over_mcp(home: Home, original: Item, saved_at: float) -> Found:
    """Its threads leave drafts out, so a discarded one looks like one that waits."""
    from sai.mail.gmail.common import arrived_at
    from sai.mail.google.http import Rejected
    from sai.mail.google.mcp import Mcp

    try:
        api = Mcp(home, READER)
        thread = api.call("get_thread", threadId=original.thread, messageFormat="PLAIN_TEXT")
    except Rejected:
        return None, False
    for message in thread.get("messages", ()):
        if "SENT" in message.get("labelIds", ()) and arrived_at(message) >= int(saved_at):
            return message.get("plaintextBody", ""), False
    return None, True


def _over_imap(source: Source, original: Item, saved_at: float) -> Found:
    """By In-Reply-To, as mail programs give a draft a new id each time they save it."""
    from sai.mail.imap.session import ImapSession
    from sai.mail.parse import read_message

    with ImapSession(source.source, source.password_variable) as session:

        def replies(use: Literal["Drafts", "Sent"]) -> list[int]:
            if not (folder := session.do(lambda client: special_folder(client, use))):
                return []
            session.open(folder)
            criteria = ["UNDELETED", "HEADER", "In-Reply-To", f"<{original.id}>"]
            return session.search(criteria, "UTF-8")

        waits = bool(replies("Drafts"))
        for _, data in sorted(
            session.fetch(replies("Sent"), "INTERNALDATE", "BODY.PEEK[]").items()
        ):
            if data[b"INTERNALDATE"].timestamp() >= int(saved_at):
                return read_message("", data[b"BODY[]"]).item.text, waits
    return None, waits
