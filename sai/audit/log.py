"""Appending to the audit log: from several processes, durably, and across rotations."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from sai.audit.chain import START, Link, seal, unseal
from sai.errors import Halt
from sai.items import sha256
from sai.store.disk import Lock, sync_folder, write_atomically

ROTATE_AT_BYTES = 32_000_000


class AuditLog:
    """Rows hold ids, digests and counts. Mail text and secrets never belong in one.

    The newest row's number and hash are also kept in `head`, outside the log's folder,
    because a chain alone cannot show that its end was cut off.
    """

    def __init__(self, folder: Path, head: Path) -> None:
        self.path = folder / "audit.jsonl"
        self.head = head
        self.lock = Lock(head.with_suffix(".lock"))

    def files(self) -> list[Path]:
        """Oldest first."""
        rotated = sorted(self.path.parent.glob("audit-*.jsonl"))
        return [*rotated, self.path] if self.path.exists() else rotated

    def record(self, event: str, release: str | None, **fields: Any) -> None:
        self.record_all([{"event": event, "release": release, **fields}])

    def record_all(self, rows: Iterable[dict[str, Any]]) -> None:
        """Returns once the rows are on disk. Each needs `event` and `release`."""
        try:
            with self.lock.wait():
                self._append(list(rows))
        except OSError as error:
            raise Halt(
                f"The audit log {self.path} cannot be written ({error.strerror}), so nothing "
                "more is done. Free some space or mend its permissions, then try again."
            ) from error

    def read_head(self) -> Link | None:
        try:
            seq, digest = self.head.read_text(encoding="ascii").split()
            return Link(int(seq), digest)
        except (FileNotFoundError, ValueError):
            return None

    def _append(self, rows: list[dict[str, Any]]) -> None:
        head = self.read_head()
        if head is None:
            write_atomically(self.head, _head_line(START))
        with open(self.path, "a+b", opener=_owner_only) as file:
            is_new = file.tell() == 0
            last, repairs = _mend_ending(file)
            if head is None and last is not None:
                repairs.append({"event": "audit.head_lost", "release": None})
            # A head that is ahead of the log is kept, so that the gap stays evident.
            link = max(head or START, last or START, key=lambda link: link.seq)
            at = datetime.fromtimestamp(time.time(), UTC).isoformat(timespec="milliseconds")
            for row in repairs + rows:
                line, link = seal({"at": at, **row}, link)
                file.write(line)
            file.flush()
            os.fsync(file.fileno())
            size = file.tell()
        if is_new:
            sync_folder(self.path.parent)
        if size >= ROTATE_AT_BYTES:
            write_atomically(self.head, _head_line(link))
            self.path.rename(self.path.with_name(f"audit-{link.seq:012}.jsonl"))
            self.path.touch(mode=0o600)
        else:
            # Not synced: a head that lags after a power cut is caught up from the log.
            with self.head.open("r+b") as file:
                file.write(_head_line(link))


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _head_line(link: Link) -> bytes:
    return f"{link.seq:012} {link.hash}\n".encode()


def _mend_ending(file: BinaryIO) -> tuple[Link | None, list[dict[str, Any]]]:
    """Remove a line that a crash tore. Returns the last whole row, and a row about the repair."""
    repairs = []
    lines = lines_backwards(file)
    last = next(lines, b"")
    if last and not last.endswith(b"\n"):
        if unseal(last):
            file.write(b"\n")
        else:
            repairs.append({"event": "audit.torn_line", "release": None, "digest": sha256(last)})
            torn, last = last, next(lines, b"")
            file.truncate(file.seek(0, os.SEEK_END) - len(torn))
    row = unseal(last)
    return (Link(row["seq"], row["hash"]) if row else None), repairs


def lines_backwards(file: BinaryIO, marks: Sequence[bytes] = ()) -> Iterator[bytes]:
    """A file's lines from the last to the first, but for stretches that lack one of `marks`."""
    position = file.seek(0, os.SEEK_END)
    rest = b""
    while position:
        size = min(position, max(65536 if marks else 8192, len(rest)))
        position = file.seek(position - size)
        block = file.read(size) + rest
        if not all(mark in block for mark in marks):
            block = block[: block.find(b"\n") + 1 or None]  # its first line may begin earlier
        rest, *whole = block.splitlines(keepends=True)
        yield from reversed(whole)
    if rest:
        yield rest
