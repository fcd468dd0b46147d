"""The effects that a decision asks of the gate."""

from dataclasses import replace

from sai.cascade.tier import Decision
from sai.policy.effects import Effect
from sai.skills.labels import label_effect
from sai.skills.loader import Skill
from sai.skills.requests import declared_effects
from sai.skills.threads import MAILBOX
from sai.skills.triggers import reads_mail


def effects_of(skill: Skill, decision: Decision, item: int | None = None) -> list[Effect]:
    if decision.answer is None:
        return []
    effects = [replace(effect, item=item) for effect in decision.answer.effects]
    by_code = {effect.action for effect in effects}
    declared = declared_effects(skill.manifest, decision)
    effects += [replace(it, item=item) for it in declared if it.action not in by_code]
    label = skill.taxonomy.labels.get(decision.label or "")
    is_mail = decision.item.sender or reads_mail(skill.manifest, skill.file)
    if label and skill.sets_labels and is_mail and decision.answer.kind != MAILBOX:
        effects.append(label_effect(decision.mailbox, decision.key, [label], item=item))
    return effects
