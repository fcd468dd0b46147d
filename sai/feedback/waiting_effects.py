"""Effects that wait for approval, or whose fate a crash left unknown, as the owner sees them."""

import json
import re
from typing import Any

from sai.policy.outbox import Entry
from sai.store.database import Database
from sai.store.items import stored_items


def effect_number(ref: int | str) -> int | None:
    """12 for `e12`."""
    match = re.fullmatch(r"e([0-9]{1,15})", str(ref).strip().lower())
    return int(match[1]) if match else None


def effect_title(entry: Entry) -> str:
    return f"{entry.effect.action} {entry.effect.target}".strip()


def effect_lines(db: Database, entry: Entry) -> list[str]:
    """A heading, then every argument in full: the owner approves exactly these."""
    state = "waits for you" if entry.outcome.state == "waiting" else "may or may not have happened"
    lines = [f"Effect e{entry.id} of {entry.skill} {state}: {effect_title(entry)}"]
    for item in stored_items(db, "id = ?", entry.effect.item):
        lines.append(f"  about: {item.sender} “{item.subject}”")
    for name, value in entry.effect.args.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines.append(f"  {name}: " + text.replace("\n", "\n    "))
    return lines


def effect_text(db: Database, entry: Entry) -> str:
    reject = f"`sai reject e{entry.id}`"
    step = f"`sai approve e{entry.id}` carries it out; {reject} drops it."
    if entry.outcome.state == "unknown":
        step = f"It is never tried again. Check it yourself; {reject} then takes it off this list."
    return "\n".join([*effect_lines(db, entry), step])


def effect_json(entry: Entry) -> dict[str, Any]:
    return {
        "id": f"e{entry.id}",
        "skill": entry.skill,
        "title": effect_title(entry),
        "state": entry.outcome.state,
        "at": entry.at,
        "args": entry.effect.args,
    }
