"""Gmail's search syntax, as alternatives that each need all of their terms."""

import re
from itertools import product
from math import prod
from typing import NamedTuple

MAX_DEPTH = 20
MAX_ALTERNATIVES = 2_000

_TOKEN = re.compile(r'"[^"]*"|[(){}|,"-]|[A-Za-z_]+:|[^\s(){}|,"]+')
_CLOSING = {"(": ")", "{": "}"}


class Inexpressible(Exception):
    """Why no rule can say this."""


class Term(NamedTuple):
    operator: str
    """`from`, `subject` and so on; empty for words anywhere, and `-` for an exclusion."""
    value: str
    quoted: bool = False

    def __str__(self) -> str:
        return f"{self.operator}:{self.value}" if self.operator else self.value


Alternatives = list[tuple[Term, ...]]


def parse_query(query: str, operator: str = "") -> Alternatives:
    """`operator` applies to the terms that have none, as in a filter's From field."""
    tokens = _TOKEN.findall(query.replace("“", '"').replace("”", '"'))[::-1]

    def group(operator: str, closing: str | None, depth: int) -> Alternatives:
        parts: list[Alternatives] = []
        while tokens and tokens[-1] != closing:
            if tokens[-1] in ("AND", ","):
                tokens.pop()
                continue
            # OR binds tighter than the implied AND. A comma is an OR between addresses only.
            parts.append(single(operator, depth))
            ors = ("OR", "|", ",") if operator in ("from", "to") else ("OR", "|")
            while len(tokens) > 1 and tokens[-1] in ors:
                tokens.pop()
                parts[-1] += single(operator, depth)
        if not parts or (closing and not tokens):
            raise Inexpressible("its search is empty or has an unclosed bracket")
        del tokens[-1:]
        return [it for part in parts for it in part] if closing == "}" else all_of(parts)

    def single(operator: str, depth: int) -> Alternatives:
        token = tokens.pop() if tokens else ")"
        if depth > MAX_DEPTH:
            raise Inexpressible(f"its search is nested more than {MAX_DEPTH} deep")
        if token in (")", "}", '"', "|", ",", "OR", "AROUND"):
            raise Inexpressible(f"its search cannot be read at {token}")
        if token in _CLOSING:
            return group(operator, _CLOSING[token], depth + 1)
        if token in ("-", "NOT"):
            return [(Term("-", str(single(operator, depth + 1)[0][0])),)]
        if token.endswith(":"):
            return single(token[:-1].lower(), depth + 1)
        return [(Term(operator, token.strip('"').removeprefix("+"), token[0] == '"'),)]

    return group(operator, None, 0)


def all_of(parts: list[Alternatives]) -> Alternatives:
    if prod(map(len, parts)) > MAX_ALTERNATIVES:
        raise Inexpressible(f"it would take more than {MAX_ALTERNATIVES:,} rules")
    return [tuple(term for terms in choice for term in terms) for choice in product(*parts)]
