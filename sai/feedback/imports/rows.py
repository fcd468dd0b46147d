"""Cases in JSON Lines: SAI's own, and the shapes of the original's eval rows."""

from typing import Any

from sai.errors import Invalid
from sai.feedback.imports.found import Found
from sai.files.cases import MAX_PROBLEMS, parse_row

_SPELLINGS = {
    "case_id": ("case_id", "edge_case_id", "rule_id", "id", "name"),
    "input": ("input", "inputs", "fixtures"),
    "expected": ("expected", "expected_outcome", "expected_level1_classification", "expect"),
    "notes": ("notes", "note", "correction_reason", "description", "scenario"),
}
_CHECKS = ("match", "contains", "absent", "effects", "tiers")
_AGENT_CHECKS = ("expected_tool_calls", "expected_message_", "expected_proposal", "tool_calls_")


def read_rows(name: str, text: str) -> Found:
    found = Found()
    problems = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                _read_row(found, f"{name}:{number}", parse_row(line))
        except ValueError as error:
            problems.append(f"{name}:{number}: {error}")
        if len(problems) >= MAX_PROBLEMS:
            break
    if problems:
        raise Invalid(problems)
    return found


def _read_row(found: Found, where: str, row: Any) -> None:
    if not isinstance(row, dict):
        raise ValueError("is no JSON object. Put one object a line.")
    row = {key.lower(): value for key, value in row.items()}
    fields = {
        field: value
        for field, keys in _SPELLINGS.items()
        if (value := _first(row, *keys)) is not None
    }
    fields |= {key: row[key] for key in _CHECKS if key in row}
    mail = row.get("synthetic_email", row)
    if isinstance(mail, dict) and "from_email" in mail:
        fields["input"] = _mail_input(mail)
    if "expect" in row:
        fields["match"] = "subset"
    if {"cloud_prediction_l1", "cloud_classification"} & row.keys():
        found.leave_out(where, "a disagreement holds models' guesses, and no verdict of yours.")
    elif row.get("expected_action") == "skip_l1_tagging":
        found.leave_out(where, "no rule can spare the first mail of a thread.")
    elif "input_text" in row or any(key.startswith(_AGENT_CHECKS) for key in row):
        found.leave_out(where, "it tests the original's chat agent, whose tools SAI does not have.")
    elif "input" not in fields:
        found.leave_out(where, "it has no `input`.")
    else:
        found.add_case(where, **fields)


def _mail_input(mail: dict[str, Any]) -> dict[str, Any]:
    listed = [mail.get(key) or [] for key in ("to", "cc", "delivered_to")]
    unsubscribe = mail.get("list_unsubscribe")
    fields = {
        "from": mail["from_email"],
        "from_name": mail.get("from_name"),
        "to": [it for entry in listed for it in (entry if isinstance(entry, list) else [entry])],
        "subject": mail.get("subject"),
        "text": _first(mail, "body", "body_excerpt", "snippet"),
        "headers": isinstance(unsubscribe, list)
        and unsubscribe
        and {"list-unsubscribe": ", ".join(map(str, unsubscribe))},
    }
    return {key: value for key, value in fields.items() if value}


def _first(row: dict[str, Any], *keys: str) -> Any:
    return next((row[key] for key in keys if row.get(key) not in (None, "")), None)
