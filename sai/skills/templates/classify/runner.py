"""The skill's own tiers. This code is trusted and not sandboxed: it runs with your rights."""

from sai import NONE, Answer, Context, Item


def screen(item: Item, context: Context) -> Answer | None:
    """None leaves the item to the next tier."""
    if not (item.text.strip() or item.subject or item.data):
        return Answer(NONE, reason="it is empty")
    return None
