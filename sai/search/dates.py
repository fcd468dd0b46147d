"""Dates in a text, so that "in May" finds what was written under 2024-05-08."""

import re
from contextlib import suppress
from datetime import date

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d|\b\d\d?[./]\d\d?[./]\d{{4}}"
    rf"|\b(?:{_DAY} {_MONTH}|{_MONTH} {_DAY}),? \d{{4}})"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)")


def spelt(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def spelt_dates(text: str) -> str:
    """The first and the last of its numeric dates. 01/02/2024 is left alone: it may be either."""
    found, days = _YEAR_FIRST.findall(text), []
    for numbers in dict.fromkeys(found[:1] + found[-1:]):
        with suppress(ValueError):
            days.append(spelt(date(*map(int, numbers))))
    return ", ".join(days)
