"""Comparing what was said by its words, so that no model is needed to keep memory clean."""

import math
import re

from sai.search.words import COMMON_WORDS, all_words

FORGOTTEN = "[forgotten]"
MENTION_SHARE = 0.75

# Only words that a paraphrase swaps freely. "not", "before" and "was" change a fact.
_FILLER = re.compile(r"['’][sm]\b|\b(?:an?(?= \w)|the|am|is|are|i|my|user|that)\b")
_SPEAKER = {"user", "person", "owner"}
_SENTENCE = re.compile(r"\S.*?(?:[.!?]+(?=\s|$)|[。！？]|$)", re.MULTILINE)


def wording(text: str) -> str:
    """Equal for `My dog is Rex` and `The user's dog is Rex.`"""
    words = re.findall(r"\w+|[+#$€£%<>]|-(?=\d)", _FILLER.sub(" ", text.casefold()))
    return " ".join(_singular(word) for word in words)


def telling_words(text: str) -> set[str]:
    return {_singular(word) for word in all_words(text) if word not in COMMON_WORDS} - _SPEAKER


def statements(text: str) -> str:
    """Without the questions."""
    return " ".join(found for found in _SENTENCE.findall(text) if not found.endswith(("?", "？")))


def mentions(text: str, fact: str) -> bool:
    words = telling_words(fact)
    return len(words & telling_words(text)) >= max(1, math.ceil(MENTION_SHARE * len(words)))


def blanked(text: str, fact: str) -> str:
    """Without the sentences that share a word with the fact."""
    words = telling_words(fact)
    return _SENTENCE.sub(lambda it: FORGOTTEN if words & telling_words(it[0]) else it[0], text)


def without(text: str, fact: str) -> str:
    """Without the sentences that state the fact, for text that is about many things."""
    return _SENTENCE.sub(lambda it: "" if mentions(it[0], fact) else it[0], text).strip()


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word
