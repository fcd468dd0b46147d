"""What a change would have done to recent items. Only free tiers are asked, so it costs nothing."""

from collections import Counter
from collections.abc import Sequence

from sai.cascade.tier import Decision
from sai.home import Home
from sai.policy.budgets import Budget
from sai.skills.loader import Skill
from sai.store.items import load_item

RECENT = 500
MAX_CONFIRMED = 2000
MAX_MOVES = 5

_ITEMS = """
    SELECT d.item, d.label, v.id IS NOT NULL AS judged, v.label AS truth, v.overruled
    FROM decisions AS d
    LEFT JOIN verdicts AS v ON v.item = d.item AND v.skill = d.skill AND NOT superseded
    WHERE +d.skill = ? AND d.item {} ORDER BY d.item DESC LIMIT ?
"""


def effect_on_recent(home: Home, before: Skill, after: Skill) -> str:
    """A sentence, or nothing if there are no items yet."""
    recent = home.db.all(_ITEMS.format("> 0"), (after.id, RECENT))
    if not recent:
        return ""
    older = _ITEMS.format(f"IN (SELECT item FROM verdicts WHERE item < {recent[-1]['item']})")
    rows = [*recent, *home.db.all(older, (after.id, MAX_CONFIRMED))]
    loaded = [(row, item) for row in rows if (item := load_item(home.db, row["item"]))]
    model = f"{after.id}/model"
    retrained = before.release.pins.get(model) != after.release.pins.get(model)
    kinds = ["rules", "classifier"] if retrained else ["rules"]
    old, new = (
        _labels(home, skill, kinds, [Decision(item) for _, item in loaded])
        for skill in (before, after)
    )
    moves: Counter[str] = Counter()
    contradicted = 0
    for (row, _), was, will_be in zip(loaded, old, new, strict=True):
        if was == will_be:
            continue
        if will_be != row["label"] and row["item"] >= recent[-1]["item"]:
            moves[f"{row['label'] or 'undecided'} → {will_be or 'the later tiers'}"] += 1
        if will_be and row["judged"]:
            truth = row["truth"] and after.taxonomy.find(row["truth"])
            contradicted += will_be != truth if truth else will_be == row["overruled"]
    listed = ", ".join(f"{count} {move}" for move, count in moves.most_common(MAX_MOVES))
    return (
        f"It changes {moves.total()} of the last {len(recent)}{f' ({listed})' if listed else ''}; "
        f"contradicts {contradicted} that you confirmed."
    )


def _labels(
    home: Home, skill: Skill, kinds: Sequence[str], decisions: Sequence[Decision]
) -> list[str | None]:
    skill.cascade(skill.recording_gate(home), Budget("eval"), kinds).decide(decisions)
    return [decision.label for decision in decisions]
