"""From a message's bytes to its header fields and its text, by the standard library's parser.

It runs with the plain `compat32` policy: the modern one is five times slower, and raises on
fields that real mail is full of.
"""

import codecs
import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import compat32
from functools import cache
from typing import Any

from sai.address_field import ENCODED_WORD
from sai.errors import SaiError

MAX_HEADER_BYTES = 1_000_000
MAX_FIELDS = 10_000
MAX_LINES = 1_500_000
MAX_DEPTH = 30
MAX_PARTS = 2_000
MAX_PART_BYTES = 4_000_000
"""The rest of a longer text part is not decoded."""
MAX_HTML_PARTS = 20
MAX_PARAMETER_CHARS = 1_000

Fields = dict[str, list[str]]
"""Unfolded values by lower-case name, topmost first. Encoded words are still encoded."""

FIELD_START = re.compile(rb"[!-9;-~]{1,200}[ \t]*:")

_ENCODED_RUN = re.compile(rf"{ENCODED_WORD}(?:\s*{ENCODED_WORD})*")
_SPACE_BEFORE_COLON = re.compile(rb"(?m)^([!-9;-~]+)[ \t]+:")
_NO_FIELD = re.compile(rb"\n(?![!-9;-~]+:|[ \t]).*")
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# Mail programs write these names and mean a larger character set.
_MEANT = {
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
_SAYS_NOTHING = {"ascii", "idna", "punycode", "unicode-escape", "raw-unicode-escape"}


class Unreadable(SaiError):
    """Why a message is set aside."""


class _Part(Message):
    """Stops the parser at the limits, before it has done the work."""

    depth = 0

    def __init__(self, policy: Any = compat32) -> None:
        super().__init__(policy)
        self.family: list[_Part] = []

    def attach(self, payload: Any) -> None:
        payload.depth, payload.family = self.depth + 1, self.family
        self.family.append(payload)
        if payload.depth > MAX_DEPTH:
            raise Unreadable(f"its parts are nested more than {MAX_DEPTH} deep")
        if len(self.family) > MAX_PARTS:
            raise Unreadable(f"it has more than {MAX_PARTS:,} parts")
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if len(self) >= MAX_FIELDS:
            raise Unreadable(f"it has more than {MAX_FIELDS:,} headers")
        is_mime = name.lower().startswith("content-")  # their parameters take quadratic time
        super().set_raw(name, value[:MAX_PARAMETER_CHARS] if is_mime else value)


def parse(raw: bytes, *, headers_only: bool = False) -> Message:
    """`raw` has LF line ends."""
    head, blank, body = raw.partition(b"\n\n")
    if len(head) > MAX_HEADER_BYTES:
        raise Unreadable(f"its headers are longer than {MAX_HEADER_BYTES:,} bytes")
    if not headers_only and len(body) > MAX_LINES and sum(map(body.count, b"\n\r")) > MAX_LINES:
        raise Unreadable(f"it has more than {MAX_LINES:,} lines")
    if body and _NO_FIELD.search(b"\n" + head):  # the parser would take the rest for the body
        head = _NO_FIELD.sub(b"", b"\n" + _SPACE_BEFORE_COLON.sub(rb"\1:", head))[1:]
    return BytesParser(_Part).parsebytes(head if headers_only else head + blank + body)


def fields_of(message: Message) -> Fields:
    fields: Fields = {}
    charset = cache(lambda: message.get_content_charset(""))
    for name, value in message.raw_items():
        if not value.isascii():
            content = value.encode("ascii", "surrogateescape")
            is_utf8 = content.decode(errors="ignore").encode() == content  # RFC 6532
            value = _decode(content, "utf-8" if is_utf8 else charset())
        fields.setdefault(name.lower(), []).append(storable(value.replace("\n", "")).strip())
    return fields


def body_text(message: Message) -> str:
    """What a mail program would show: every inline text part, and one of each alternative."""
    html_left = MAX_HTML_PARTS

    def read(part: Message) -> str:
        nonlocal html_left
        kind = part.get_content_type()
        if part is not message and part.get_content_disposition() == "attachment":
            return ""
        if part.is_multipart():
            children: Any = part.get_payload()
            if kind != "multipart/alternative":
                return "\n\n".join(filter(None, map(read, children)))
            plain_first = sorted(children, key=lambda it: it.get_content_type() != "text/plain")
            return next(filter(None, map(read, plain_first)), "")
        html_left -= kind == "text/html"
        # A multipart whose boundary never occurs is left as one piece of text.
        is_text = part is message and kind.startswith(("text/", "multipart/"))
        if is_text or kind == "text/plain" or (kind == "text/html" and html_left >= 0):
            return _text(part)
        return ""

    return read(message)


def decode_words(value: str) -> str:
    """A field's value with its RFC 2047 words decoded, on one line."""
    if "=?" not in value:
        return value
    return " ".join(storable(_ENCODED_RUN.sub(_decode_run, value)).splitlines()).strip()


def storable(text: str) -> str:
    """Without NULs and lone surrogates, which break storage, or codes that steer a terminal."""
    return _UNSTORABLE.sub("", text)


def _decode_run(run: re.Match[str]) -> str:
    try:
        words = decode_header(run[0])
    except HeaderParseError:
        return run[0]
    return "".join(
        _decode(content, (charset or "").partition("*")[0]) for content, charset in words
    )


def _text(part: Message) -> str:
    content: Any = part.get_payload(decode=True)
    text = _decode(content[:MAX_PART_BYTES], part.get_content_charset("")).removeprefix("\ufeff")
    if part.get_content_subtype() == "html":
        from sai.mail.html import visible_text

        text = visible_text(text)
    return storable(text).replace("\r\n", "\n").replace("\r", "\n").strip()


def _decode(content: bytes, charset: str) -> str:
    """Mail that names no usable character set is UTF-8 if it can be, and else Western."""
    try:
        codec = codecs.lookup(charset.removeprefix("x-").replace("windows-874", "cp874")).name
        if codec not in _SAYS_NOTHING:
            return content.decode(_MEANT.get(codec, codec), "replace")
    except (LookupError, ValueError):
        pass
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")
