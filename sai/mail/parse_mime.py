"""From a message's bytes to its header fields and its text.

The standard library reads parameters and transfer encodings. Fields and parts are cut out here,
because its parser walks every line of every attachment and gives up at the first damaged field.
"""

import binascii
import codecs
import re
from collections.abc import Iterator
from email.message import Message
from itertools import islice

from sai.errors import SaiError

MAX_HEADER_BYTES = 1_000_000
MAX_DEPTH = 30
MAX_PARTS = 2_000
MAX_PART_BYTES = 4_000_000
"""The rest of a longer text part is not decoded."""
MAX_HTML_PARTS = 20
MAX_PARAMETER_CHARS = 1_000

Fields = dict[str, list[str]]
"""Unfolded values by lower-case name, topmost first. Encoded words are still encoded."""

FIELD_START = re.compile(rb"[!-9;-~]{1,200}[ \t]*:")
ENCODED_WORD = r"=\?([^?\s]{1,60})\?([bBqQ])\?([^?]*)\?="

_FIELD = re.compile(r"^([!-9;-~]{1,200})[ \t]*:(.*)", re.MULTILINE)
_ENCODED_WORD = re.compile(ENCODED_WORD)
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# Mail programs write these names and mean a larger character set.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso2022_jp": "iso2022_jp_ext",
    "tis-620": "cp874",
}
_ALIASES = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso-8859-8"}
_SAYS_NOTHING = {"ascii", "idna", "punycode", "unicode-escape", "raw-unicode-escape"}


class Unreadable(SaiError):
    """Why a message is set aside."""


def split_message(raw: bytes) -> tuple[Fields, bytes]:
    """The fields and the body of a message or part whose lines end in LF."""
    if not FIELD_START.match(raw) and not raw.startswith(b"From "):
        return {}, raw.removeprefix(b"\n")
    head, _, body = raw.partition(b"\n\n")
    if len(head) > MAX_HEADER_BYTES:
        raise Unreadable(f"its headers are longer than {MAX_HEADER_BYTES:,} bytes")
    unfolded = head.replace(b"\n ", b" ").replace(b"\n\t", b"\t")
    if unfolded.isascii():
        text = unfolded.decode()
    else:
        declared = re.search(rb'(?im)^content-type:.{0,200}charset="?([\w-]+)', unfolded)
        charset = declared[1].decode() if declared else ""
        text = "\n".join(_undeclared(line, charset) for line in unfolded.split(b"\n"))
    fields: Fields = {}
    for name, value in _FIELD.findall(storable(text)):
        fields.setdefault(name.lower(), []).append(value.strip())
    if not body:  # Some scripts forget the blank line before the text.
        end = re.search(rb"\n(?![ \t]|" + FIELD_START.pattern + b")", head)
        body = head[end.end() :] if end else b""
    return fields, body


def body_text(fields: Fields, body: bytes) -> str:
    """What a mail program would show: every inline text part, and one of each alternative."""
    parts_left, html_left = MAX_PARTS, MAX_HTML_PARTS

    def read(fields: Fields, body: bytes, depth: int, default: str = "text/plain") -> str:
        nonlocal parts_left, html_left
        parts_left -= 1
        if depth > MAX_DEPTH:
            raise Unreadable(f"its parts are nested more than {MAX_DEPTH} deep")
        if parts_left < 0:
            raise Unreadable(f"it has more than {MAX_PARTS:,} parts")
        part = _describe(fields, default)
        kind = part.get_content_type()
        if depth and part.get_content_disposition() == "attachment":
            return ""
        if kind in ("message/rfc822", "message/global"):
            return read(*split_message(body), depth + 1)
        if kind.startswith("multipart/"):
            pieces = islice(_cut(body, part.get_boundary("")), MAX_PARTS)
            children = [split_message(piece) for piece in pieces]
            default = "message/rfc822" if kind == "multipart/digest" else "text/plain"
            if kind == "multipart/alternative":
                children.sort(key=lambda child: not _is_plain(child[0]))
            texts = filter(None, (read(*child, depth + 1, default) for child in children))
            return next(texts, "") if kind == "multipart/alternative" else "\n\n".join(texts)
        html_left -= kind == "text/html"
        if kind == "text/html" and html_left < 0:
            return ""
        if kind.startswith("text/") and (not depth or kind in ("text/plain", "text/html")):
            return _text(part, body[:MAX_PART_BYTES])
        return ""

    return read(fields, body, 0)


def decode_words(value: str) -> str:
    """A field's value with its RFC 2047 words decoded, on one line."""
    if "=?" not in value:
        return value
    runs: list[tuple[str | None, bytearray]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        if (between := value[position : word.start()]).strip():
            runs.append((None, bytearray(between.encode())))
        position = word.end()
        charset, payload = word[1].partition("*")[0].lower(), word[3].encode()
        try:
            if word[2] in "qQ":
                content = binascii.a2b_qp(payload, header=True)
            else:
                content = binascii.a2b_base64(payload + b"==")
        except binascii.Error:
            charset, content = "utf-8", word[0].encode()
        # Senders cut a character in two between words.
        if runs and runs[-1][0] == charset:
            runs[-1][1].extend(content)
        else:
            runs.append((charset, bytearray(content)))
    text = "".join(_decode(bytes(content), charset or "utf-8") for charset, content in runs)
    return " ".join(storable(text + value[position:]).splitlines()).strip()


def storable(text: str) -> str:
    """Without NULs and lone surrogates, which break storage, or codes that steer a terminal."""
    return _UNSTORABLE.sub("", text)


def _describe(fields: Fields, default: str) -> Message:
    part = Message()
    part.set_default_type(default)
    for name in ("content-type", "content-transfer-encoding", "content-disposition"):
        if name in fields:
            part[name] = fields[name][0][:MAX_PARAMETER_CHARS]
    return part


def _is_plain(fields: Fields) -> bool:
    return _describe(fields, "text/plain").get_content_type() == "text/plain"


def _cut(body: bytes, boundary: str) -> Iterator[bytes]:
    """The parts between the boundaries; the whole body if the boundary never occurs."""
    body = b"\n" + body
    start = None
    mark = b"\n--" + boundary.encode(errors="replace")
    position = body.find(mark) if boundary else -1
    while position >= 0:
        end = body.find(b"\n", position + len(mark))
        end = len(body) if end < 0 else end
        rest = body[position + len(mark) : end].rstrip()
        if rest in (b"", b"--"):
            if start is not None:
                yield body[start:position]
            if rest:
                return
            start = end + 1
        position = body.find(mark, end)
    yield body[start or 0 :]


def _text(part: Message, body: bytes) -> str:
    if part.get("content-transfer-encoding", "").lower() in ("base64", "quoted-printable"):
        part.set_payload(body.decode("ascii", "surrogateescape"))
        decoded = part.get_payload(decode=True)
        body = decoded if isinstance(decoded, bytes) else body
    text = _decode(body, part.get_content_charset("")).removeprefix("\ufeff")
    if part.get_content_subtype() == "html":
        from sai.mail.html import visible_text

        text = visible_text(text)
    return storable(text).replace("\r\n", "\n").replace("\r", "\n").strip()


def _decode(content: bytes, charset: str) -> str:
    try:
        codec = codecs.lookup(_ALIASES.get(charset, charset.removeprefix("x-"))).name
        if codec not in _SAYS_NOTHING:
            return content.decode(_SUPERSETS.get(codec, codec), "replace")
    except (LookupError, ValueError):
        pass
    return _undeclared(content)


def _undeclared(content: bytes, hint: str = "") -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return _decode(content, hint) if hint else content.decode("cp1252", "replace")
