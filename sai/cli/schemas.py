"""JSON Schemas of the files that people write, made from the models that read them."""

import json
import pkgutil
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from sai.files.schema import Loose

FILES = {
    "skill": "sai.skills.manifest:Manifest",
    "taxonomy": "sai.cascade.taxonomy:TaxonomyFile",
    "rules": "sai.cascade.rule:RulesFile",
    "case": "sai.files.cases:Case",
    "policy": "sai.policy.rules:Policy",
    "skills": "sai.skills.loader:EnabledFile",
    "mailboxes": "sai.mail.sources:_File",
    "llm_registry": "sai.llm.registry:Registry",
    "prices": "sai.llm.prices:Prices",
    "budgets": "sai.policy.budgets:Caps",
    "channels": "sai.channels.settings:Channels",
    "assistant": "sai.assistant.settings:Settings",
    "boundary-allow": "sai.overlay.boundary:Allowlist",
}
TIER_CONFIGS = {
    "rules": "sai.cascade.rules:RulesConfig",
    "local_llm": "sai.cascade.llm_config:LlmConfig",
    "cloud_llm": "sai.cascade.llm_config:LlmConfig",
    "second_opinion": "sai.cascade.second_opinion:SecondOpinionConfig",
    "human": "sai.cascade.human:HumanConfig",
}
TRIGGER_CONFIG = "sai.skills.triggers:TriggerConfig"
OTHER_SPELLINGS = {"workflow_id": "skill_id", "expected": "expected_outcome"}


class _AsTyped(GenerateJsonSchema):
    """SAI reads more than its types say, and an editor should not mark that as wrong."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def literal_schema(self, schema: Any) -> dict[str, Any]:
        is_version = schema["expected"] in (["1"], [1])
        return {"enum": [1, "1"]} if is_version else super().literal_schema(schema)

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        found = super().function_before_schema(schema)
        if found.get("type") == "array":  # a single value needs no brackets
            return {"anyOf": [found, found["items"]]}
        if found.get("enum") == ["allow", "ask", "deny"]:
            found["enum"].append("approval_required")
        return found

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """An empty key means its default."""
        found = super().default_schema(schema)
        default = {"default": found.pop("default")} if "default" in found else {}
        options = [it for it in found.get("anyOf", [found]) if it != {"type": "null"}]
        return {"anyOf": [*options, {"type": "null"}], **default}

    def model_schema(self, schema: Any) -> dict[str, Any]:
        found = super().model_schema(schema)
        if issubclass(schema["cls"], Loose):
            del found["additionalProperties"]
        for key, other in OTHER_SPELLINGS.items():
            if key in found["properties"]:
                found["properties"][other] = found["properties"][key]
        for key in {*OTHER_SPELLINGS, "learn"}.intersection(found.get("required", ())):
            found["required"].remove(key)
        return found


def schemas() -> dict[str, str]:
    """By file name."""
    made = {name: _schema(model) for name, model in FILES.items()}
    _complete_manifest(made["skill"])
    head = {"$schema": GenerateJsonSchema.schema_dialect}
    return {
        f"{name}.schema.json": json.dumps(head | schema, indent=2, ensure_ascii=False) + "\n"
        for name, schema in made.items()
    }


def write_schemas(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    made = schemas()
    for name, text in made.items():
        (folder / name).write_text(text, encoding="utf-8")
    return len(made)


def _schema(model: str) -> dict[str, Any]:
    schema: dict[str, Any] = pkgutil.resolve_name(model).model_json_schema(
        schema_generator=_AsTyped
    )
    return schema


def _complete_manifest(schema: dict[str, Any]) -> None:
    """Each `config` is read by its own model, and a tool may be a bare name."""
    parts = schema["$defs"]
    parts["TierSpec"]["allOf"] = [
        {
            "if": {"properties": {"kind": {"const": kind}}},
            "then": {"properties": {"config": _schema(model) | {"type": ["object", "null"]}}},
        }
        for kind, model in TIER_CONFIGS.items()
    ]
    parts["Trigger"]["properties"]["config"] = _schema(TRIGGER_CONFIG)
    parts["Tool"]["type"] = ["object", "string"]
