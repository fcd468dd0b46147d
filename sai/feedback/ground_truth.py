"""All that the owner has said about a skill, as examples to learn from."""

import json
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from sai.cascade.calibration import FAIR
from sai.cascade.learner.features import fingerprint, trimmed
from sai.cascade.learner.training import Example
from sai.evals.datasets import expected_label
from sai.home import Home
from sai.items import Item
from sai.mail.sources import may_learn
from sai.skills.loader import Skill
from sai.store.cases import stored_cases


class Truth(NamedTuple):
    example: Example
    mailbox: str = ""
    at: float = 0.0
    """When the verdict was given."""


def ground_truth(home: Home, skill: Skill) -> list[Truth]:
    """Oldest verdict first, each item once. Nothing from a mailbox that may not be learned from."""
    is_allowed = cache(partial(may_learn, skill.release.files))
    found: dict[int, Truth] = {}
    for truth in (*_from_cases(home, skill), *_from_verdicts(home, skill)):
        if is_allowed(truth.mailbox):
            # Without the items that have lost their bucket, their like would land in another.
            label = skill.taxonomy.find(truth.example.label) or truth.example.label
            example = truth.example._replace(label=label)
            found[fingerprint(example.item)] = truth._replace(example=example)
    return sorted(found.values(), key=lambda truth: truth.at)


def _from_cases(home: Home, skill: Skill) -> Iterator[Truth]:
    """Shipped cases are nobody's verdict, and those from real mail have a verdict of their own."""
    cases = [
        row.case
        for dataset, rows in skill.datasets
        for row in rows
        if row.path in skill.release.private and dataset.kind != "workflow"
    ]
    cases += [case for case in stored_cases(home.db, skill.id, "true_north") if not case.mailbox]
    for case in cases:
        if (label := expected_label(case)) and not case.given:
            yield Truth(Example(trimmed(case.item), label), case.mailbox)


def _from_verdicts(home: Home, skill: Skill) -> Iterator[Truth]:
    rows = home.db.execute(
        "SELECT ref, input, label, mailbox, at, EXISTS (SELECT 1 FROM verdicts WHERE item = v.item "
        "AND +skill = v.skill AND +source IN (SELECT value FROM json_each(?))) "
        "FROM verdicts v JOIN items ON items.id = v.item JOIN item_texts USING (item) "
        "WHERE skill = ? AND NOT superseded AND label IS NOT NULL ORDER BY v.id",
        (json.dumps(FAIR), skill.id),
    )
    for ref, given, label, mailbox, at, fair in rows:
        item = trimmed(Item.from_input(ref, json.loads(given)))
        yield Truth(Example(item, label, bool(fair)), mailbox, at)
