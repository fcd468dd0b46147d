"""What all live labellers do with a list of changes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sai.mail.label_names import fold
from sai.mail.mailbox import LabelChange

Labels = tuple[str, ...]


def merged(changes: Sequence[LabelChange]) -> list[LabelChange]:
    """One change a message, with the outcome of making them in order."""
    wanted: dict[str, dict[str, tuple[str, bool]]] = defaultdict(dict)
    for change in changes:
        wanted[change.key] |= {fold(label): (label, False) for label in change.remove}
        wanted[change.key] |= {fold(label): (label, True) for label in change.add}
    return [
        LabelChange(
            key,
            add=tuple(label for label, on in labels.values() if on),
            remove=tuple(label for label, on in labels.values() if not on),
        )
        for key, labels in wanted.items()
    ]


def grouped(changes: Sequence[LabelChange]) -> dict[tuple[Labels, Labels], list[str]]:
    """The keys that get the same labels added and removed, so that one request serves them."""
    groups = defaultdict(list)
    for change in merged(changes):
        groups[change.add, change.remove].append(change.key)
    return groups


def confirmed(
    changes: Sequence[LabelChange], found: Mapping[str, frozenset[str] | None]
) -> dict[str, bool]:
    """`Labeller.relabel`'s answer, from the labels that the messages were then seen with."""
    outcome = {}
    for change in merged(changes):
        if change.key in found:
            labels = found[change.key]
            if labels is None or change.is_met_by(labels):
                outcome[change.key] = labels is not None
    return outcome
