"""Reading what the owner types, as people and Slack really send it. It touches nothing."""

import re
from typing import Literal, NamedTuple

MAX_COMMAND_CHARACTERS = 2000
MAX_LINES = 20

Topic = Literal["rules", "corrections", "asks", "approvals", "reports", "notices", "skills"]


class Command(NamedTuple):
    name: str
    target: str = ""
    """A sender, a domain, a message, or the ids of questions or of a proposal."""
    bucket: str = ""
    note: str = ""
    """The owner's reason; for `approve`, the edge cases that may get worse."""

    def as_json(self) -> dict[str, str]:
        return {name: value for name, value in self._asdict().items() if value}


_QUOTES = "\"'“”„‘’«»"
_LINK = re.compile(r"<(mailto:|https?://|tel:)([^<>|\s]+)(?:\|([^<>]*))?>", re.IGNORECASE)
_INVISIBLE = re.compile("[`\u200b\u2060\ufeff\ufe0f]")
_OPENING = re.compile(
    r"(?:(?:<@[^<>]+>|@[\w-]+(?=[\s:,])|(?:hey |hi )?sai[:,]|please\b[,\s]|pls\s"
    r"|(?:can|could) you\s)[\s:,]*)+",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"(?:,? (?:please|thanks|thank you))?[\s.!?]*$", re.IGNORECASE)

_SIGN = r" ?(?:[→➡➔➜⟶⇒]|(?:-{1,2}|={1,2}|[–—])>|:arrow_right:) ?"
_RULE = r"(?:(?:add|create)(?: a)?(?: new)? rule\b ?[:=]?|(?:new )?rule ?:) ?"
_FROM = r"(?:(?:for|(?:all )?(?:e?mail|messages) from|from)(?: ?: ?| ))?"
_SHOULD = r" should(?: have been|['’]?ve been| of been| be) "
_FILED = r"(?:(?:labell?ed|tagged|filed|marked) )?(?:(?:as|in|under) )?"
_BECAUSE = r"(?:[,;]? because (?P<note>.+))?"
_ID = r"(?:proposal |effect )?[p#]?(?P<target>e?[0-9]{1,15})"
_ANY_ID = rf"(?: {_ID})?"

# The first that fills the whole message wins.
_PATTERNS = [
    (name, re.compile(pattern, re.IGNORECASE))
    for name, pattern in [
        ("add_rule", rf"{_RULE}{_FROM}(?P<target>.+?){_SIGN}(?P<bucket>.+?){_BECAUSE}"),
        ("add_rule", rf"{_RULE}{_FROM}(?P<target>.+?) (?:to|as) (?P<bucket>.+?){_BECAUSE}"),
        ("add_rule", rf"{_RULE}{_FROM}(?P<target>\S*)"),
        (
            "remove_rule",
            rf"(?:remove|delete|drop|retire)(?: the)? rule\b ?[:=]? ?{_FROM}"
            rf"(?P<target>.*?)(?:{_SIGN}(?P<bucket>.+))?",
        ),
        (
            "correct",
            rf"(?P<target>.+?){_SHOULD}{_FILED}(?P<bucket>(?:(?!{_SHOULD}).)+?){_BECAUSE}",
        ),
        ("add_rule", rf"{_RULE}(?P<target>.*)"),
        ("why", r"(?:why|explain)(?::? (?P<target>.+))?"),
        ("answer", r"(?P<target>q[0-9]{1,15}(?:,? q[0-9]{1,15})*)[:=]? (?:is )?(?P<bucket>.+)"),
        (
            "approve",
            rf"(?:approve|✅|:white_check_mark:){_ANY_ID}(?: -{{0,2}}accept (?P<note>.+))?",
        ),
        ("reject", rf"(?:reject|❌|:x:){_ANY_ID}"),
        ("narrow", rf"narrow{_ANY_ID}"),
        ("retire", rf"retire{_ANY_ID}"),
        ("pick", r"(?P<target>[0-9]{1,2}|yes)"),
        ("undo_run", r"undo(?: the)?(?: last)? run(?: (?P<target>[0-9]{1,15}))?"),
        ("undo", r"undo(?: that| it)?"),
        ("rules", r"(?:(?:list|show)(?: my| the)? )?rules"),
        ("proposals", r"(?:(?:list|show) )?proposals"),
        ("review", r"review|asks|questions"),
        ("status", r"status"),
        ("cost", r"costs?"),
        ("help", r"help|commands|"),
    ]
]


def parse_all(text: str) -> list[Command]:
    """One command a line; or else the whole text as one; or else nothing."""
    lines = [line for line in text.splitlines() if line.strip()]
    if 1 < len(lines) <= MAX_LINES:
        commands = [command for line in lines if (command := parse(line))]
        if len(commands) == len(lines):
            return commands
    return [command] if (command := parse(text)) else []


def parse(text: str) -> Command | None:
    if len(text) > MAX_COMMAND_CHARACTERS:
        return None
    sentence = _sentence(text)
    for name, pattern in _PATTERNS:
        if match := pattern.fullmatch(sentence):
            parts = {key: _unquoted(part) for key, part in match.groupdict().items() if part}
            return Command(name, **parts)
    return None


def from_slack(text: str) -> str:
    """What was typed, before Slack linked and escaped it. Links first, or `&lt;` would be one."""
    text = _LINK.sub(_typed_link, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _typed_link(link: re.Match[str]) -> str:
    scheme, rest, label = link.groups()
    if scheme.lower() == "mailto:":
        return rest
    return label if label and (scheme == "tel:" or label == rest.rstrip("/")) else scheme + rest


def _sentence(text: str) -> str:
    text = " ".join(_INVISIBLE.sub("", from_slack(text)).split())
    if opening := _OPENING.match(text):
        text = text[opening.end() :]
    text = _CLOSING.sub("", text, count=1)
    for marks in (_QUOTES, "*", "_"):  # around the whole message, and nowhere else
        if len(text) > 2 and {text[0], text[-1]} <= set(marks) and not set(text[1:-1]) & set(marks):
            text = _CLOSING.sub("", text[1:-1], count=1)
    return text


def _unquoted(part: str) -> str:
    part = part.strip()
    wrapped = {part[:1], part[-1:]} <= set(_QUOTES) or part[:1] == part[-1:] == "*"
    return part[1:-1].strip() if wrapped and len(part) > 1 else part
