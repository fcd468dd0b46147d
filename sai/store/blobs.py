"""Content kept under its digest: trained models, and cases taken from real mail."""

import time
from collections.abc import Iterable

from sai.items import sha256
from sai.store.database import Database


def store_blob(db: Database, content: bytes, mailboxes: Iterable[str] = ()) -> str:
    """Returns the digest to pin. Name the mailboxes it came from, so that a purge finds it."""
    digest = sha256(content)
    with db.transaction():
        db.execute(
            "INSERT INTO blobs VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET content = excluded.content, at = excluded.at",
            (digest, content, time.time()),
        )
        db.executemany(
            "INSERT OR IGNORE INTO blob_sources VALUES (?, ?)",
            [(mailbox, digest) for mailbox in mailboxes],
        )
    return digest


def read_blob(db: Database, digest: str) -> bytes | None:
    """None if the content is gone or is not what the digest says."""
    content: bytes | None = db.value("SELECT content FROM blobs WHERE digest = ?", (digest,))
    return content if isinstance(content, bytes) and sha256(content) == digest else None
