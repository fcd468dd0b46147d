"""Adding buckets to a skill's taxonomy."""

from collections.abc import Sequence
from typing import Any

from sai.files.yaml_edit import edit_yaml
from sai.skills.loader import TAXONOMY_FILE, Skill


def with_buckets(skill: Skill, entries: Sequence[dict[str, str]]) -> dict[str, bytes]:
    """`taxonomy.yaml` with these entries, by path. A skill whose buckets were implied gets one."""
    path = f"{skill.folder}/{TAXONOMY_FILE}"

    def add(document: dict[str, Any]) -> None:
        key = next((key for key in document if key.lower() == "buckets"), "buckets")
        document.setdefault(key, [{"bucket": id} for id in skill.taxonomy.labels])
        document[key].extend(entries)

    content = skill.release.files.get(path, b"version: 1\n")
    return {path: edit_yaml(content, add)} if entries else {}
