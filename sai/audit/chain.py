"""The form of one audit row, and how it hangs on the row before it."""

import json
from typing import Any, NamedTuple

from sai.items import sha256

FORMAT = 1
_ENDING = len(',"hash":""}') + 64


class Link(NamedTuple):
    seq: int
    hash: str


START = Link(0, "0" * 64)


def seal(fields: dict[str, Any], after: Link) -> tuple[bytes, Link]:
    """The line for a row. Its hash covers the line's own bytes, less the hash."""
    row = {"v": FORMAT, "seq": after.seq + 1, **fields, "prev": after.hash}
    body = json.dumps(row, separators=(",", ":")).encode()
    link = Link(after.seq + 1, sha256(body))
    return b'%s,"hash":"%s"}\n' % (body[:-1], link.hash.encode()), link


def unseal(line: bytes) -> dict[str, Any] | None:
    """The row in a line, or None if the line is not what was sealed."""
    line = line.rstrip(b"\n")
    body = line[:-_ENDING] + b"}"
    if line[-_ENDING:] != b',"hash":"%s"}' % sha256(body).encode():
        return None
    try:
        row: dict[str, Any] = json.loads(line)
    except ValueError:
        return None
    return row if isinstance(row.get("seq"), int) and "prev" in row else None
