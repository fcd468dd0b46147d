"""The bucket that an imported name stands for, and new buckets for the names that have none."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from sai.cascade.taxonomy import MAX_BUCKETS, Bucket, Taxonomy
from sai.feedback.imports.found import Found
from sai.files.cases import ABSTAIN
from sai.files.yaml_edit import edit_yaml
from sai.items import NONE
from sai.mail.label_names import gmail_problem
from sai.skills.loader import TAXONOMY_FILE, Skill


class Buckets:
    def __init__(self, skill: Skill, found: Found) -> None:
        self.skill = skill
        self.found = found
        self.is_closed = bool(skill.taxonomy.buckets)
        self.new: dict[str, Bucket] = {}

    def id_for(self, where: str, name: str) -> str | None:
        """None if no bucket can have this name; the reason is noted."""
        if not self.is_closed:
            return name
        folded = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
        id = "_".join(folded.removeprefix("l1/").replace("_", " ").split())
        taxonomy = self.skill.taxonomy
        # The original's dialects say `newsletter` for `newsletters`, and `no_label` for `none`.
        if known := taxonomy.find(name) or taxonomy.find(id) or taxonomy.find(f"{id}s"):
            return known
        if id == "no_label":
            return NONE
        if id not in self.new and (problem := self._add(id, name)):
            self.found.leave_out(where, f"'{name[:80]}' cannot be a bucket: {problem}.")
            return None
        return id

    def additions(self, used: Iterable[str]) -> tuple[dict[str, bytes], list[str]]:
        """The taxonomy with those of these buckets that it lacks, and their ids."""
        ids = [id for id in dict.fromkeys(used) if id in self.new]

        def add(document: Any) -> None:
            key = next(key for key in document if str(key).lower() == "buckets")
            document[key].extend({"bucket": id, "label": self.new[id].label} for id in ids)

        path = f"{self.skill.folder}/{TAXONOMY_FILE}"
        return {path: edit_yaml(self.skill.release.files[path], add)} if ids else {}, ids

    def _add(self, id: str, name: str) -> str | None:
        if len(self.new) + len(self.skill.taxonomy.buckets) >= MAX_BUCKETS:
            return f"a skill has at most {MAX_BUCKETS:,}"
        label: dict[str, Any] = {"label": name} if self.found.names_are_labels else {}
        try:
            (bucket,) = Taxonomy([Bucket(bucket=id, **label)]).buckets
        except ValidationError:
            return "it is empty, too long or not one line"
        problem = "it is a reserved answer" if id == ABSTAIN else gmail_problem(bucket.label)
        if not problem:
            self.new[id] = bucket
        return problem
