"""Rules to add and remove. Kept as rules, not as lines, so that they fit any later `rules.yaml`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sai.cascade.rule import Rule, RulesFile
from sai.cascade.rules import RULES_FILE
from sai.errors import SaiError
from sai.files.yaml_edit import edit_yaml
from sai.files.yaml_file import read_yaml
from sai.skills.loader import Skill


@dataclass(frozen=True)
class RuleEdit:
    add: Sequence[Rule] = ()
    remove: Sequence[Rule] = ()

    def __bool__(self) -> bool:
        return bool(self.add or self.remove)

    def to_json(self) -> dict[str, list[dict[str, Any]]]:
        return {verb: [_entry(rule) for rule in rules] for verb, rules in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, list[dict[str, Any]]]) -> "RuleEdit":
        return cls(**{verb: [Rule(**it) for it in rules] for verb, rules in stored.items()})


def rules_path(skill: Skill) -> str:
    return f"{skill.folder}/{RULES_FILE}"


def written_rules(skill: Skill) -> list[Rule]:
    """Those in the skill's `rules.yaml`, in order."""
    path = rules_path(skill)
    return read_yaml(path, skill.release.files.get(path, b""), RulesFile).rules


def edited_rules(skill: Skill, edit: RuleEdit) -> dict[str, bytes]:
    """`rules.yaml` after the edit, by path; nothing if it already says so."""
    if not skill.manifest.has_tier("rules"):
        raise SaiError(f"{skill.id} has no rules tier. Add one to {skill.folder}/skill.yaml first.")

    def meaning(rule: Rule) -> object:
        return rule.conditions, skill.taxonomy.find(rule.bucket) or rule.bucket

    present = [meaning(rule) for rule in written_rules(skill)]
    unwanted, known = set(map(meaning, edit.remove)), set(present)
    gone = [index for index, it in enumerate(present) if it in unwanted]
    new = {it: _entry(rule) for rule in edit.add if (it := meaning(rule)) not in known}
    if not gone and not new:
        return {}

    def change(document: Any) -> None:
        key = next((key for key in document if str(key).lower() == "rules"), "rules")
        if not document.get(key):
            document[key] = []
        for index in reversed(gone):
            del document[key][index]
        document[key].extend(new.values())

    path = rules_path(skill)
    return {path: edit_yaml(skill.release.files.get(path, b"version: 1\n"), change)}


def _entry(rule: Rule) -> dict[str, Any]:
    return rule.model_dump(exclude_defaults=True)
