"""Cutting text into passages, at the best boundary near each cut."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from sai.search.dates import DATE, spelt_dates

PASSAGE_CHARACTERS = 1100  # about what a small embedding model reads at once
RECORDS_CHARACTERS = 300  # turns and rows change the subject, so few share a passage
TITLE_CHARACTERS = 300
DATE_LEVEL = 7  # below every Markdown heading

_BOUNDARIES = [re.compile(mark) for mark in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"[\s,]")]
_SPEAKER = r"\n(?=\w{1,30}: |[^\sa-z]\S{0,30}(?: \S{1,30}){0,8}:[ *])"
_HEADING = r"^(?P<level>#{1,6}) +(?P<heading>\S.*)|^ {0,3}(?P<fence>```|~~~).*"
# A short line with a date that is no sentence, and no entry in a run of dated lines.
_DATE_LINE = (
    rf"^(?=.{{8,70}}$)(?P<date>[^\n.]{{0,45}}?{DATE}(?!.*\w: ).{{0,30}}(?<![.,!?]))$"
    rf"(?=\s*\n(?!.{{0,45}}{DATE}).)"
)
# A date among the fields that stand before a list.
_DATE_FIELD = rf'"(?P<date>[^"\n]{{0,30}}?{DATE}[^"\n]{{0,30}})"(?=[^][{{}}]{{0,300}}\[)'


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


@dataclass(frozen=True)
class Layout:
    """Two patterns: what heads a section, and what ends a record such as a turn or a row."""

    heading: str
    record: str


TEXT = Layout(_DATE_LINE, _SPEAKER)
MARKDOWN = Layout(f"{_HEADING}|{_DATE_LINE}", _SPEAKER)
JSON = Layout(_DATE_FIELD, r"\},?\s*(?=\{)")
TABLE = Layout("", r"\n")


def spans(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Of even size."""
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


def split(text: str, title: str = "", layout: Layout = TEXT) -> Iterator[Passage]:
    """Passages that know their lines, and carry the title, headings and date above them."""
    first_line = "" if layout is JSON else _opening(text)
    line = 1
    for start, end, headings in _sections(text, layout):
        above = [headings[level] for level in sorted(headings)]
        if headings.keys() <= {DATE_LEVEL} and not (above and re.search(DATE, first_line)):
            above.insert(0, first_line)
        for left, right in _records(text, start, end, layout):
            piece = text[left:right]
            if kept := piece.strip():
                first = line + piece.count("\n", 0, len(piece) - len(piece.lstrip()))
                last = first + kept.count("\n")
                place = f"line {first}" if first == last else f"lines {first}-{last}"
                dates = spelt_dates(kept) or spelt_dates(" ".join([title, *above]))
                yield Passage(kept, "\n".join(filter(None, [title, *above, dates])), place)
            line += piece.count("\n")


def _opening(text: str) -> str:
    """The first line, if it can be a title or a table's header, and is no speaker's turn."""
    first, _, rest = text[: 4 * TITLE_CHARACTERS].lstrip().partition("\n")
    is_turn = re.match(_SPEAKER, f"\n{first}") and re.match(_SPEAKER, f"\n{rest.lstrip()}")
    fits = rest.strip() and len(first) <= TITLE_CHARACTERS
    return first.strip() if fits and not (is_turn and first.endswith(tuple(".!?"))) else ""


def _records(text: str, start: int, end: int, layout: Layout) -> Iterator[tuple[int, int]]:
    ending = re.compile(layout.record)
    while match := ending.search(text, start + RECORDS_CHARACTERS, end):
        if end - match.end() < RECORDS_CHARACTERS // 2:
            break
        yield from spans(text, start, match.end())
        start = match.end()
    yield from spans(text, start, end)


def _sections(text: str, layout: Layout) -> Iterator[tuple[int, int, dict[int, str]]]:
    headings: dict[int, str] = {}
    start = body = 0
    fence = ""
    for match in re.finditer(layout.heading, text, re.MULTILINE) if layout.heading else ():
        found = match.groupdict("")
        if mark := found.get("fence"):
            fence = "" if fence == mark else fence or mark
        elif not fence:
            if text[body : match.start()].strip():  # a heading alone stays with what follows
                yield start, match.start(), headings
                start = match.start()
            level, body = len(found.get("level", "")) or DATE_LEVEL, match.end()
            headings = {above: name for above, name in headings.items() if above < level}
            headings[level] = (found["date"] or found["heading"]).strip()[:TITLE_CHARACTERS]
    yield start, len(text), headings
