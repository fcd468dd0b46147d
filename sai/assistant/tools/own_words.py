"""Whether a tool call says nothing that the person did not say themselves."""

import re
from collections.abc import Mapping
from typing import Any

from sai.assistant.tools.tool import Tool

# Naming a file is not yet a wish to be rid of it.
_DELETING = re.compile(r"\b(forget|remove|delete|cancel|drop|erase)\b", re.IGNORECASE)
_EDGES = " .!?,;:\"'“”"


def are_own_words(tool: Tool, arguments: Mapping[str, Any], said: str) -> bool:
    """Each argument is a run of whole words from `said`, or one of the tool's fixed choices."""
    free = [value for name, value in arguments.items() if not _is_required_choice(tool, name)]
    if not free or (tool.kind == "deletes" and not _DELETING.search(said)):
        return False
    return all(_stands_in(value, said) for value in free)


def _is_required_choice(tool: Tool, name: str) -> bool:
    parameter = tool.parameters[name]
    return tool.is_choice(name) and parameter.default is parameter.empty


def _stands_in(value: Any, said: str) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    words = _plain(str(value)).rstrip(_EDGES)
    # A piece of a path, an address or a number is another thing than the whole.
    whole = rf"(?<![\w/@~.-]){re.escape(words)}(?![\w/@]|[.-]\w)"
    return bool(words and re.search(whole, _plain(said)))


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())
