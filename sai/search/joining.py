"""Neighbouring passages that are found become one hit, unless a page ends between them."""

import re
from dataclasses import replace

from sai.search.engine import Hit
from sai.search.passages import PASSAGE_CHARACTERS, Passage

HIT_PASSAGES = 4


def joined(hits: list[Hit], limit: int) -> list[Hit]:
    groups: list[list[Hit]] = []
    group_of: dict[int, list[Hit]] = {}
    for hit in hits:
        beside = [group_of[id] for id in (hit.id - 1, hit.id + 1) if id in group_of]
        if fitting := [group for group in beside if _fits(hit, group)]:
            group_of[hit.id] = max(fitting, key=lambda group: group[0].score)
            group_of[hit.id].append(hit)
        elif len(groups) < limit:
            groups.append(group_of.setdefault(hit.id, [hit]))
    return [_as_one(group) for group in groups]


def _fits(hit: Hit, group: list[Hit]) -> bool:
    place = hit.passage.place
    return (
        (place.startswith("line") or place == group[0].passage.place)
        and len(group) < HIT_PASSAGES
        and sum(len(it.passage.text) for it in (hit, *group)) <= 2 * PASSAGE_CHARACTERS
    )


def _as_one(group: list[Hit]) -> Hit:
    passages = [hit.passage for hit in sorted(group, key=lambda hit: hit.id)]
    numbers = re.findall(r"\d+", f"{passages[0].place} {passages[-1].place}")
    place = passages[0].place if len(set(numbers)) < 2 else f"lines {numbers[0]}-{numbers[-1]}"
    context = dict.fromkeys(line for it in passages for line in it.context.splitlines())
    passage = Passage("\n".join(it.text for it in passages), "\n".join(context), place)
    return replace(group[0], passage=passage, relevant=any(hit.relevant for hit in group))
