"""Creating the overlay. Files that are already there are the owner's, and stay as they are."""

from pathlib import Path

from sai.apply.mailboxes import with_entry
from sai.errors import SaiError
from sai.home import Home
from sai.mail.local import LocalMailbox
from sai.mail.sources import MAILBOXES, Source, name_for, read_sources
from sai.overlay.layers import public_layer
from sai.store.disk import private_folder, write_atomically

TAGGER = "email-tagger"
STARTERS = (f"skills/{TAGGER}/taxonomy.yaml", f"skills/{TAGGER}/rules.yaml", MAILBOXES)


def create_overlay(home: Home, mailbox: Source | None = None) -> list[str]:
    """Returns the paths that it wrote."""
    overlay, own = home.overlay.resolve(), home.path.resolve()
    if own.is_relative_to(overlay):
        raise SaiError(
            f"SAI_HOME ({own}) lies inside the overlay, so tokens and mail would end up in it. "
            "Give SAI_HOME and SAI_PRIVATE a folder each."
        )
    if mailbox and mailbox.is_local:  # what is no mailbox would fail every later run
        next(LocalMailbox(Path(mailbox.source)).changes(None, lambda keys: []))
    public = public_layer()
    files = {path: public[path] for path in STARTERS if not (overlay / path).exists()}
    if mailbox:
        present = files.get(MAILBOXES) or (overlay / MAILBOXES).read_bytes()
        if (changed := with_mailbox(present, mailbox)) != present:
            files[MAILBOXES] = changed
    private_folder(overlay)
    for path, content in files.items():
        (overlay / path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(overlay / path, content)
    return list(files)


def with_mailbox(content: bytes, mailbox: Source) -> bytes:
    """`config/mailboxes.yaml` with this mailbox added, unless it is there."""
    known = read_sources({MAILBOXES: content})
    name = name_for(known, mailbox)
    return content if name in known else with_entry(content, name, mailbox)
