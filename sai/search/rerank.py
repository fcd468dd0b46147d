"""A small cross-encoder, which reads a question and a passage together."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Protocol

from sai import embeddings
from sai.embeddings import load_tokenizer, loading, model_file

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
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
        tokenizer, bert = self._model
        return [bert.score(tokenizer.encode((query, text))) for text in texts]

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        with loading(MODEL):
            from safetensors.numpy import load_file

            from sai.search.bert import Bert

            weights = load_file(model_file(MODEL, "model.safetensors"))
            return load_tokenizer(MODEL, MAX_TOKENS), Bert(weights)


_shared = cache(CrossEncoder)
