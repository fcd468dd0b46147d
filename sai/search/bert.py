"""A six-layer BERT with a score on top, run in NumPy from its published weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sai.embeddings import Vectors

LAYERS = 6
HEADS = 12


class Bert:
    def __init__(self, weights: Mapping[str, Vectors]) -> None:
        self.weights = {name.removeprefix("bert."): value for name, value in weights.items()}

    def score(self, pair: Any) -> float:
        state = self._normalise(
            "embeddings",
            self.weights["embeddings.word_embeddings.weight"][pair.ids]
            + self.weights["embeddings.token_type_embeddings.weight"][pair.type_ids]
            + self.weights["embeddings.position_embeddings.weight"][: len(pair.ids)],
        )
        for number in range(LAYERS):
            wanted = state[:1] if number == LAYERS - 1 else state  # the score reads one token
            state = self._layer(f"encoder.layer.{number}", wanted, state)
        return float(self._dense("classifier", np.tanh(self._dense("pooler.dense", state)))[0, 0])

    def _layer(self, name: str, wanted: Any, state: Any) -> Any:
        queries, keys, values = (
            self._dense(f"{name}.attention.self.{part}", rows)
            .reshape(len(rows), HEADS, -1)
            .swapaxes(0, 1)
            for part, rows in (("query", wanted), ("key", state), ("value", state))
        )
        attention = (queries * queries.shape[-1] ** -0.5) @ keys.swapaxes(1, 2)
        attention -= attention.max(axis=-1, keepdims=True)
        np.exp(attention, out=attention)
        mixed = (attention @ values / attention.sum(axis=-1, keepdims=True)).swapaxes(0, 1)
        mixed = self._dense(f"{name}.attention.output.dense", mixed.reshape(wanted.shape))
        state = self._normalise(f"{name}.attention.output", wanted + mixed)
        wide = self._dense(f"{name}.intermediate.dense", state)
        wide *= 0.5 + 0.5 * np.tanh(wide * (0.7978846 + 0.0356774 * wide * wide))  # GELU
        return self._normalise(f"{name}.output", state + self._dense(f"{name}.output.dense", wide))

    def _dense(self, name: str, rows: Any) -> Any:
        return rows @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _normalise(self, name: str, rows: Any) -> Any:
        rows = rows - rows.mean(axis=-1, keepdims=True)
        rows /= np.sqrt((rows * rows).mean(axis=-1, keepdims=True) + 1e-12)
        return (
            rows * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]
        )
