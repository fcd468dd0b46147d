"""All that is wrong with a draft, at once. The loader stops at a bad manifest; this goes on."""

import io
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from sai.cascade.cascade import TIERS, Cascade
from sai.cascade.rule import RulesFile
from sai.cascade.rules import RULES_FILE
from sai.cascade.taxonomy import Taxonomy, read_taxonomy
from sai.errors import Invalid, SaiError
from sai.evals.datasets import expected_label
from sai.files.cases import read_cases
from sai.files.facts import check_facts
from sai.files.yaml_file import YamlFile, parse_yaml, read_yaml
from sai.home import Home
from sai.overlay.release import Release
from sai.policy.budgets import Budget
from sai.policy.gate import RecordingGate
from sai.policy.rules import Bounds, read_policy
from sai.schedule.install import cron_of
from sai.skills.code import compiled, python_files
from sai.skills.loader import TAXONOMY_FILE, Skill, collecting, dataset_rows, load_folder
from sai.skills.manifest import Dataset, Manifest
from sai.skills.validation import manifest_errors

RUN_CODE = ("code", "step", "agent")
"""The tiers that import `runner.py` when they are built."""
MAX_UNKNOWN_BUCKETS = 5


def draft_problems(home: Home, release: Release, folder: str, id: str, run_code: bool) -> list[str]:
    files = release.files
    problems: list[str] = []
    taxonomy, file = Taxonomy(), YamlFile("", None, {})
    with collecting(problems):
        load_folder(release, folder)
    with suppress(Invalid):
        file = parse_yaml(f"{folder}/skill.yaml", files.get(f"{folder}/skill.yaml", b""))
    with collecting(problems):
        if (path := f"{folder}/{TAXONOMY_FILE}") in files:
            taxonomy = read_taxonomy(path, files[path])
    with collecting(problems):
        if (path := f"{folder}/{RULES_FILE}") in files:
            read_yaml(path, files[path], RulesFile)
    with collecting(problems):
        read_policy(release, id)
    with collecting(problems):
        check_facts(files, id, folder)
    for path, content in python_files(files, folder).items():
        with collecting(problems):
            compiled(path, content)
    for dataset, where in _declared_datasets(file):
        path = posixpath.normpath(f"{folder}/{dataset.path}")
        with collecting(problems):
            dataset_rows(release, folder, dataset, where)
        with collecting(problems):
            _check_buckets(path, files.get(path, b""), taxonomy)
    with suppress(ValidationError, Invalid):
        manifest = Manifest.model_validate(file.data, extra="ignore")
        problems += [it for it in manifest_errors(manifest, file) if it not in problems]
        skill = Skill(release, folder, file, manifest, taxonomy, [])
        with collecting(problems):
            cron_of(skill)
        if f"{folder}/{RULES_FILE}" in files and not skill.manifest.has_tier("rules"):
            problems.append(f"{file.where('cascade')}: no tier reads {RULES_FILE}. Add one.")
        context = skill.context(RecordingGate(home, release, id, Bounds()), Budget("eval"))
        for kind in dict.fromkeys(spec.kind for spec in context.tiers):
            if kind in TIERS and (run_code or kind not in RUN_CODE):
                with collecting(problems):
                    Cascade(context, [kind])
    return problems


def _lookup(data: Any, *keys: str) -> Any:
    """A value of a manifest that may be invalid, or None."""
    for key in keys:
        entries = data.items() if isinstance(data, Mapping) else ()
        data = next((value for name, value in entries if name.lower() == key), None)
    return data


def _declared_datasets(file: YamlFile) -> Iterator[tuple[Dataset, str]]:
    """Each entry that can be read, with its place."""
    entries = _lookup(file.data, "eval", "datasets")
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        with suppress(ValidationError):
            dataset = Dataset.model_validate(entry, extra="ignore")
            yield dataset, file.where("eval", "datasets", index, "path")


def _check_buckets(path: str, content: bytes, taxonomy: Taxonomy) -> None:
    """An unknown bucket is named once, where it first stands."""
    unknown: dict[str, str] = {}
    with suppress(Invalid):  # `dataset_rows` has named the bad rows
        for line, case in read_cases(path, io.BytesIO(content)):
            label = None if case.given else expected_label(case)
            if label is not None and label not in unknown and len(unknown) < MAX_UNKNOWN_BUCKETS:
                try:
                    taxonomy.resolve(label)
                except SaiError as error:
                    unknown[label] = f"{path}:{line}: {error} Or add it to {TAXONOMY_FILE}."
    if unknown:
        raise Invalid(unknown.values())
