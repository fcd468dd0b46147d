"""Cutting text into passages of even size, at the best boundary near each cut."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

PASSAGE_CHARACTERS = 1100  # about what a small embedding model reads at once
TITLE_CHARACTERS = 300

_BOUNDARIES = [re.compile(mark) for mark in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"[\s,]")]
_HEADING_OR_FENCE = re.compile(r"^(?:(#{1,6}) +(\S.*)| {0,3}(```|~~~).*)$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    context: str = ""
    """Searched along with the text: a title, headings, column names, a date."""
    place: str = ""
    """Such as `page 3` or `lines 10-24`."""

    @property
    def in_context(self) -> str:
        missing = [line for line in self.context.splitlines() if line not in self.text]
        return "\n".join([*missing, self.text])


def spans(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > PASSAGE_CHARACTERS:
        even = (end - start) // math.ceil((end - start) / PASSAGE_CHARACTERS)
        low, high = start + even * 2 // 3, start + min(even * 4 // 3, PASSAGE_CHARACTERS)
        cut = start + even
        for boundary in _BOUNDARIES:
            if found := [match.end() for match in boundary.finditer(text, low, high)]:
                cut = min((abs(place - cut), place) for place in found)[1]
                break
        yield start, cut
        start = cut
    yield start, end


def split(text: str, title: str = "", *, markdown: bool = False) -> Iterator[Passage]:
    """Passages that know their lines, and carry the title and the headings above them."""
    sections = _sections(text) if markdown else [(0, len(text), [])]
    line = 1
    for start, end, headings in sections:
        context = "\n".join(filter(None, [title, *(headings or [opening(text)])]))
        for left, right in spans(text, start, end):
            piece = text[left:right]
            if kept := piece.strip():
                first = line + piece.count("\n", 0, len(piece) - len(piece.lstrip()))
                last = first + kept.count("\n")
                place = f"line {first}" if first == last else f"lines {first}-{last}"
                yield Passage(kept, context, place)
            line += piece.count("\n")


def opening(text: str) -> str:
    """The first line, if it can be a title, a date or a table's header."""
    first, _, rest = text[: 4 * TITLE_CHARACTERS].lstrip().partition("\n")
    return first.strip() if rest.strip() and len(first) <= TITLE_CHARACTERS else ""


def _sections(text: str) -> Iterator[tuple[int, int, list[str]]]:
    headings: dict[int, str] = {}
    start = body = 0
    fence = ""
    for match in _HEADING_OR_FENCE.finditer(text):
        if match[3]:
            fence = "" if fence == match[3] else fence or match[3]
        elif not fence:
            if text[body : match.start()].strip():  # a heading alone stays with what follows
                yield start, match.start(), list(headings.values())
                start = match.start()
            level, body = len(match[1]), match.end()
            headings = {above: name for above, name in headings.items() if above < level}
            headings[level] = match[2].strip()[:TITLE_CHARACTERS]
    yield start, len(text), list(headings.values())
