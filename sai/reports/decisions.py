"""Stored decisions, searched and paged from the newest back."""

from dataclasses import dataclass

from sai.search.words import MAX_TERMS, all_words, indexable
from sai.skills.explanations import Explanation, explanations
from sai.store.database import Database
from sai.store.items import stored_items

INDEXED_AT_ONCE = 5000  # the write lock is never held for long
NEWEST = 1 << 62

_OUTCOME = "iif(state = 'settled', tier, state)"


@dataclass(frozen=True)
class Query:
    text: str = ""
    """An item's id, or words of its sender and subject."""
    skill: str = ""
    label: str = ""
    outcome: str = ""
    """A tier, or the state of items that none settled."""
    before: int = NEWEST


def find_decisions(db: Database, query: Query, limit: int) -> list[Explanation]:
    """The decisions on at most `limit` items."""
    filters = {"label": query.label, _OUTCOME: query.outcome, "skill": query.skill}
    wanted = {column: value for column, value in filters.items() if value}
    # Only the first, and likely rarest, filter may choose the index.
    where = "".join(
        f" AND {'+' * bool(place or query.text.strip())}{column} = ?"
        for place, column in enumerate(wanted)
    )
    for source, order, values in _ways(db, query.text):
        rows = db.all(
            f"SELECT item, skill FROM {source} AND {order} < ?{where} "
            f"ORDER BY {order} DESC LIMIT ?",
            (*values, query.before, *wanted.values(), limit),
        )
        if rows:
            keys = {tuple(row) for row in rows}
            items = stored_items(db, f"id IN ({', '.join(str(item) for item, _ in keys)})")
            found = (it for item in items for it in explanations(db, item))
            return [it for it in found if (it.item.id, it.skill) in keys]
    return []


def index_words(db: Database) -> None:
    """Bring the search index up to the newest item."""
    fresh = "FROM items WHERE id > (SELECT through FROM item_words_state)"
    while db.value(f"SELECT 1 {fresh}"):
        with db.transaction():
            rows = db.all(f"SELECT id, sender, subject {fresh} LIMIT {INDEXED_AT_ONCE}")
            db.executemany(
                "INSERT INTO item_words (rowid, words) VALUES (?, ?)",
                [(id, indexable(f"{sender} {subject}")) for id, sender, subject in rows],
            )
            if rows:
                db.execute("UPDATE item_words_state SET through = ?", (rows[-1]["id"],))


def _ways(db: Database, text: str) -> list[tuple[str, str, list[str]]]:
    """A source, the column that orders it, and its values. The first that finds any counts."""
    bare = text.strip().removeprefix("<").removesuffix(">")
    if not text.strip():
        return [("decisions WHERE 1", "item", [])]
    ways = [("items CROSS JOIN decisions ON item = id WHERE ref = ?", "id", [bare])]
    # An address or a date is a phrase; punctuation never reaches FTS5's query syntax.
    parts = [" ".join(words) for part in bare.split()[:MAX_TERMS] if (words := all_words(part))]
    if parts:
        index_words(db)
        source = "item_words AS w CROSS JOIN decisions ON item = w.rowid WHERE item_words MATCH ?"
        for ending in ("", "*"):
            ways.append((source, "w.rowid", [" ".join(f'"{part}"{ending}' for part in parts)]))
    return ways
