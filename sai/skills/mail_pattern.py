"""A trigger's `query`: the part of Gmail's search syntax that any mailbox can answer."""

import re
import time
from collections.abc import Callable

from sai.cascade.words import Text, normalise
from sai.mail.label_names import fold
from sai.mail.mailbox import DAY, Arrival

MAX_CHARS = 2000
MAX_DEPTH = 10

Test = Callable[[Arrival], bool]

_TOKEN = re.compile(r'[()]|-(?=\S)|[A-Za-z_]+:|"[^"]*"|[^\s()"]+|"')
_AGE = re.compile(r"(\d{1,5})([hdmy])")
_SECONDS = {"h": 3600, "d": DAY, "m": 30 * DAY, "y": 365 * DAY}
_NEW_MAIL = {("in", "inbox"), ("label", "inbox"), ("is", "unread"), ("label", "unread")}
"""A run takes each received message once, so these hold for all that it sees."""
_NEVER_READ = ("sent", "drafts", "draft", "spam", "trash", "chats")


class MailPattern:
    """Raises ValueError for what it cannot express; leaving that out would widen the pattern."""

    def __init__(self, query: str) -> None:
        if len(query) > MAX_CHARS:
            raise ValueError(f"is over {MAX_CHARS:,} characters; shorten it")
        if "{" in query:
            raise ValueError("braces are not read; write (a OR b)")
        self.labels: set[str] = set()
        """The labels that can make a message match, even long after it has arrived."""
        self._tokens = _TOKEN.findall(re.sub("[“”]", '"', query))[::-1]
        self.matches = self._all("", True, 0)
        if self._tokens:
            raise ValueError("has a ) without its (")

    def _all(self, operator: str, wanted: bool, depth: int) -> Test:
        groups: list[list[Test]] = []
        while self._tokens and self._tokens[-1] != ")":
            joint = self._tokens.pop() if groups and self._tokens[-1] in ("OR", "AND") else ""
            if joint != "OR":
                groups.append([])
            groups[-1].append(self._one(operator, wanted, depth))
        if depth and not groups:
            raise ValueError("has empty brackets")
        return lambda arrival: all(any(test(arrival) for test in group) for group in groups)

    def _one(self, operator: str, wanted: bool, depth: int) -> Test:
        if depth > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} deep")
        token = self._tokens.pop() if self._tokens else ")"
        if token in (")", '"', "OR", "AND"):
            raise ValueError("lacks a word or a closing quote")
        if token == "-":
            test = self._one(operator, not wanted, depth + 1)
            return lambda arrival: not test(arrival)
        if token == "(":
            test = self._all(operator, wanted, depth + 1)
            if not self._tokens:
                raise ValueError("has a ( without its )")
            self._tokens.pop()
            return test
        if re.fullmatch(r"[A-Za-z_]+:", token):
            return self._one(token[:-1].lower(), wanted, depth + 1)
        if operator == "label" and wanted and ("label", token.lower()) not in _NEW_MAIL:
            self.labels.add(token.strip('"'))
        return _term(operator, normalise(token.strip('"')))


def _term(operator: str, value: str) -> Test:
    if not value:
        raise ValueError("has empty quotes")
    if (operator, value) in _NEW_MAIL:
        return lambda _: True
    if operator == "in" and value in _NEVER_READ:
        return lambda _: False
    if operator in ("newer_than", "older_than") and (age := _AGE.fullmatch(value)):
        limit, newer = int(age[1]) * _SECONDS[age[2]], operator == "newer_than"
        return lambda it: (time.time() - (it.item.received_at or time.time()) <= limit) == newer
    tests: dict[str, Test] = {
        "": lambda it: Text(f"{it.item.subject}\n{it.item.text}").holds(value),
        "subject": lambda it: Text(it.item.subject).holds(value),
        "from": lambda it: it.item.sender_check != "fail" and _is_address(it.item.sender, value),
        "to": lambda it: any(_is_address(address, value) for address in it.item.recipients),
        "list": lambda it: _is_address(it.item.list_id, value.replace("@", ".")),
        "label": lambda it: fold(value) in map(fold, it.labels),
    }
    if operator not in tests:
        raise ValueError(
            f"SAI cannot test '{operator}:{value}'. Use words, from:, to:, subject:, list:, "
            "label:, newer_than:7d or older_than:7d"
        )
    return tests[operator]


def _is_address(address: str, value: str) -> bool:
    """A whole address, its part before the @, or a domain; never a lookalike that contains it."""
    mailbox, _, domain = address.rpartition("@")
    return value in (address, mailbox) or f".{domain}".endswith("." + value.lstrip("*@"))
