"""The labeller that belongs to a mailbox."""

from sai.home import Home
from sai.mail.mailbox import Labeller
from sai.mail.sources import Source
from sai.mail.writers.file_labels import FileLabeller


def open_labeller(home: Home, name: str, source: Source) -> Labeller:
    return FileLabeller(home.db, name)
