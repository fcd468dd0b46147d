"""One Signal thread holds both commands and conversation. This tells them apart."""

from contextlib import suppress

from sai.channels.signal.posts import About
from sai.errors import SaiError
from sai.feedback.asks import SKIP_WORDS
from sai.feedback.chat.commands import Command, parse_all
from sai.feedback.naming import find_messages
from sai.home import Home
from sai.overlay.release import Release
from sai.skills.loader import load_skills


def is_command(home: Home, release: Release, text: str, about: About) -> bool:
    """Everyday words such as "why", "yes" and "undo" command only where they clearly fit."""
    if commands := parse_all(text):
        return all(_fits(home, release, command, about) for command in commands)
    is_answer = text.strip().lower() in (*SKIP_WORDS, "split") or _is_bucket(release, text)
    return len(about.offered.questions) == 1 and is_answer


def _fits(home: Home, release: Release, command: Command, about: About) -> bool:
    offered = about.offered
    if command.name == "pick":
        return bool(offered.choices or offered.questions)
    if command.name == "undo":
        return not about.is_chat
    if command.name not in ("why", "correct"):
        return True
    if "@" in command.target or command.bucket.lower().startswith("l1/"):
        return True
    if about.is_chat if command.name == "why" else not _is_bucket(release, command.bucket):
        return False
    with suppress(SaiError):
        return bool(command.target and find_messages(home.db, command.target))
    return False


def _is_bucket(release: Release, typed: str) -> bool:
    return any(it.taxonomy.buckets and it.taxonomy.find(typed) for it in load_skills(release))
