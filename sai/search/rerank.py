"""A small cross-encoder, which reads a question and a passage together.

It is a six-layer BERT, run here in NumPy from its published weights.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np

from sai import embeddings
from sai.embeddings import Vectors, load_tokenizer, loading, model_file

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
LAYERS = 6
HEADS = 12
MAX_TOKENS = 320


class Reranker(Protocol):
    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """The log-odds that each text answers the query."""


def local_reranker() -> Reranker | None:
    """Comes with the default embedder. Whoever names a folder instead wants no download."""
    embedder = embeddings.local_embedder()
    return _shared() if embedder and embedder.name == embeddings.MODEL else None


class CrossEncoder:
    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        return [self._score(self._model[0].encode((query, text))) for text in texts]

    @cached_property
    def _model(self) -> tuple[Any, dict[str, Vectors]]:
        with loading(MODEL):
            from safetensors.numpy import load_file

            weights = load_file(model_file(MODEL, "model.safetensors"))
            named = {name.removeprefix("bert."): value for name, value in weights.items()}
            return load_tokenizer(MODEL, MAX_TOKENS), named

    def _score(self, pair: Any) -> float:
        weights = self._model[1]
        state = self._normalise(
            "embeddings",
            weights["embeddings.word_embeddings.weight"][pair.ids]
            + weights["embeddings.token_type_embeddings.weight"][pair.type_ids]
            + weights["embeddings.position_embeddings.weight"][: len(pair.ids)],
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
        weights = self._model[1]
        return rows @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def _normalise(self, name: str, rows: Any) -> Any:
        weights = self._model[1]
        rows = rows - rows.mean(axis=-1, keepdims=True)
        rows /= np.sqrt((rows * rows).mean(axis=-1, keepdims=True) + 1e-12)
        return rows * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]


_shared = cache(CrossEncoder)
