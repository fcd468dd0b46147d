"""Whole-word matching, in any letter case and any script."""

import re
import unicodedata
from functools import cache, cached_property

# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_UNSPACED}])"
_WORD = re.compile(rf"{_LETTER}+|[{_UNSPACED}]")


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def words_of(normalised: str) -> list[str]:
    return _WORD.findall(normalised)


class Text:
    """A text that is searched for phrases. It is prepared only if a rule looks at it."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def normalised(self) -> str:
        return normalise(self.text)

    def words(self) -> set[str]:
        return set(words_of(self.normalised))

    def holds(self, phrase: str) -> bool:
        """`phrase` is already normalised."""
        return phrase in self.normalised and bool(_pattern(phrase).search(self.normalised))


@cache
def _pattern(phrase: str) -> re.Pattern[str]:
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return re.compile(before + re.escape(phrase) + after)
