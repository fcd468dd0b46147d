"""Which label names are the same name, and which ones a provider will not take."""

import re

MAX_GMAIL_CHARS = 225
MAX_KEYWORD_CHARS = 50  # Dovecot's default, and the lowest limit known

_GMAIL_RESERVED = re.compile(
    r"inbox|sent( mail)?|drafts?|spam|trash|bin|chats?|starred|important|unread|read|muted"
    r"|snoozed|scheduled|all mail|archived?|migrated|outbox|category .*|\[gmail\].*|\^.*"
)


def fold(label: str) -> str:
    """Names that fold alike are one label, as servers ignore case and some punctuation."""
    return re.sub(r"[\s_-]", " ", label).casefold()


def keyword(label: str) -> str:
    """An IMAP keyword is ASCII without spaces. Mail programs encode theirs the same way."""
    from imapclient import imap_utf7

    return str(imap_utf7.encode(label.replace(" ", "_")).decode())


def gmail_problem(label: str) -> str | None:
    if _GMAIL_RESERVED.fullmatch(fold(label).partition("/")[0]):
        return "Gmail keeps that name for itself"
    if len(label) > MAX_GMAIL_CHARS:
        return f"Gmail takes at most {MAX_GMAIL_CHARS} characters"
    return None


def imap_problem(label: str) -> str | None:
    if is_system_keyword(label):
        return "mail programs keep that keyword for themselves"
    if found := re.search(r'[(){%*"\\\]]', label):
        return f"an IMAP keyword cannot hold {found[0]}"
    if len(keyword(label)) > MAX_KEYWORD_CHARS:
        return f"IMAP servers take at most {MAX_KEYWORD_CHARS} characters"
    return None


def is_system_keyword(flag: str) -> bool:
    return bool(re.fullmatch(r"[\\$].*|(non|not)?junk(recorded)?|forwarded|redirected", flag, re.I))
