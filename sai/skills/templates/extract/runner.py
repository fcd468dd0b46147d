"""The skill's own tiers. This code is trusted and not sandboxed: it runs with your rights."""

import re

from sai import Answer, Context, Item

NUMBER = re.compile(r"\binvoice ([A-Z]+-\d+)", re.IGNORECASE)
TOTAL = re.compile(r"\btotal(?: is|:)? ([\d,]+\.\d\d)\b", re.IGNORECASE)


def usual_form(item: Item, context: Context) -> Answer | None:
    """None leaves the item to the next tier."""
    number, total = NUMBER.search(item.text), TOTAL.search(item.text)
    if not (number and total):
        return None
    return Answer(output={"number": number[1], "total": float(total[1].replace(",", ""))})
