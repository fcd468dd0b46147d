"""The labeller that belongs to a mailbox. Each transport is imported only when it is used."""

from sai.home import Home
from sai.mail.mailbox import Labeller, LiveLabeller
from sai.mail.records import Records
from sai.mail.sources import Source
from sai.mail.writers.file_labels import FileLabeller


def open_labeller(home: Home, name: str, source: Source) -> Labeller:
    return (
        FileLabeller(home.db, name) if source.is_local else open_live_labeller(home, name, source)
    )


def open_live_labeller(home: Home, name: str, source: Source) -> LiveLabeller:
    records = Records(home.db, name)
    if source.kind == "imap":
        from sai.mail.imap.session import ImapSession
        from sai.mail.writers.imap import ImapLabeller

        session = ImapSession(source.source, source.password_variable, writable=True)
        return ImapLabeller(session, records)
    if source.transport == "rest":
        from sai.mail.gmail.rest import RestMailbox
        from sai.mail.writers.gmail_rest import RestLabeller

        return RestLabeller(RestMailbox(home, records))
    from sai.mail.gmail.mcp import McpMailbox
    from sai.mail.writers.gmail_mcp import McpLabeller

    return McpLabeller(McpMailbox(home, records))
