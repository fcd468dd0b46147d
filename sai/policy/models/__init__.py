"""The gate's door to the models."""

from sai.policy.models.door import Models
from sai.policy.models.line import Call, KeptLocal

__all__ = ["Call", "KeptLocal", "Models"]
