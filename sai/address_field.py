"""A From or To field, read so that no name or comment can pose as an address."""

import re
from collections.abc import Iterator

ENCODED_WORD = r"=\?([^?\s]{1,60})\?([bBqQ])\?([^?]*)\?="

_BARE = r"""[^\s<>()",;:@\\?]+@[^\s<>()",;:@\\?]+"""
_BARE_LIST = re.compile(rf"{_BARE}(?:,\s*{_BARE})*")
_TOKEN = re.compile(rf'"(?:[^"\\]|\\.)*+"|{ENCODED_WORD}(?!@)|[<>(),;:]|\s+|\\.|[^\s<>(),;:"\\]+|.')
_IN_COMMENT = re.compile(r"\\.|[()]")


def addresses(value: str) -> list[tuple[str, str]]:
    """Each (name, lower-case address) in a field. Encoded words are still encoded.

    `email.utils.getaddresses` is no use for this: given `bank@a.example <thief@b.example>`, it
    returns the display name as the first address, or nothing, depending on the Python release.
    """
    if _BARE_LIST.fullmatch(value):
        return [("", address.strip()) for address in value.lower().split(",")]
    found: list[tuple[str, str]] = []
    outside: list[str] = []
    bracketed: list[list[str]] = []
    comment, inside = "", False
    for token in (*tokens_of(value), ">", ","):
        if token[0] == "(":
            comment = token[1:].removesuffix(")")
        elif token in ("<", ">"):
            inside = token == "<"
            bracketed += [[]] if inside else []
        elif inside and token == ":":  # The end of an obsolete route.
            bracketed[-1].clear()
        elif inside:
            bracketed[-1].append(token)
        elif token in (",", ";", ":"):
            # Before a colon stands a group's name.
            found += _entry(outside if token != ":" else [], bracketed, comment)
            outside, bracketed, comment = [], [], ""
        else:
            outside.append(token)
    return found


def _entry(outside: list[str], bracketed: list[list[str]], comment: str) -> list[tuple[str, str]]:
    if bracketed:
        name = "".join(re.sub(r'\\(.)|"', r"\1", token) for token in outside) or comment
        candidates = [[token for token in tokens if not token.isspace()] for tokens in bracketed]
    else:
        name, candidates = comment, _words(outside)
    name = " ".join(name.split())
    return [(name, "".join(tokens).lower()) for tokens in candidates if _is_address(tokens)]


def _words(tokens: list[str]) -> list[list[str]]:
    """Split at white space, except around a dot or an at sign."""
    words: list[list[str]] = []
    apart = True
    for token in tokens:
        if token.isspace():
            apart = True
            continue
        if not words or (apart and token[0] not in ".@" and words[-1][-1][-1] not in ".@"):
            words.append([])
        words[-1].append(token)
        apart = False
    return words


def _is_address(tokens: list[str]) -> bool:
    plain = "".join("q" if _is_opaque(token) else token for token in tokens)
    local, _, domain = plain.partition("@")
    is_one = "@" not in domain and {",", ";"}.isdisjoint(tokens)
    return bool(local and domain) and is_one and not _is_opaque(tokens[-1])


def _is_opaque(token: str) -> bool:
    return token[0] == '"' or (token.startswith("=?") and token.endswith("?="))


def tokens_of(value: str) -> Iterator[str]:
    """Words, spaces and punctuation. A quoted string or a nested comment is one token."""
    position = 0
    while match := _TOKEN.match(value, position):
        position = match.end()
        if match[0] == "(":
            depth, position = 1, len(value)
            for mark in _IN_COMMENT.finditer(value, match.end()):
                depth += {"(": 1, ")": -1}.get(mark[0], 0)
                if not depth:
                    position = mark.end()
                    break
        yield value[match.start() : position]


def uncommented(value: str) -> str:
    return "".join(" " if token[0] == "(" else token for token in tokens_of(value))
