"""Whether a tool call says nothing that the person did not say themselves."""

import re
from collections.abc import Mapping
from typing import Any

from sai.assistant.tools.tool import Tool

# Naming a file is not yet a wish to be rid of it, and neither is "don't forget".
_DELETING = re.compile(
    r"(?<!n't )(?<!dont )(?<!not )(?<!never )\b(forget|remove|delete|cancel|drop|erase)\b"
)
# "I have 3 cats" does not name fact 3.
_RECORDS = {"fact": ("fact ", "f"), "replaces": ("fact ", "f"), "task": ("task ", "reminder ", "r")}


def are_own_words(tool: Tool, arguments: Mapping[str, Any], said: str) -> bool:
    """Each argument is a run of whole words from `said`, or one of the tool's fixed choices."""
    said = _plain(said)
    free = {name: it for name, it in arguments.items() if not _is_required_choice(tool, name)}
    if not free or (tool.kind == "deletes" and not _DELETING.search(said)):
        return False
    return all(_stands_in(name, value, said) for name, value in free.items())


def _is_required_choice(tool: Tool, name: str) -> bool:
    parameter = tool.parameters[name]
    return tool.is_choice(name) and parameter.default is parameter.empty


def _stands_in(name: str, value: Any, said: str) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    # A model may end the sentence. More punctuation could lead up a path or carry a message.
    words = re.sub(r"(?<=\w)[.!?]$", "", _plain(str(value)))
    kinds = "|".join(_RECORDS.get(name, ())) if isinstance(value, int) else ""
    # A piece of a path, an address or a number is another thing than the whole.
    whole = rf"(?<![\w/@~.-])(?:{kinds}){re.escape(words)}(?![\w/@]|[.-]\w)"
    return any(map(str.isalnum, words)) and bool(re.search(whole, said))


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())
