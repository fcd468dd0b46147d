"""Text as unit vectors, from a small model on this machine (the `embeddings` extra).

Installing the extra is the consent to fetch the model, once. `SAI_EMBEDDINGS` may name a folder
that holds the model instead, or be `off`.
"""

import os
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sai.errors import Unavailable

MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
MAX_CHARACTERS = 16 * MAX_TOKENS  # spares the tokenizer what would be cut anyway
BATCH_TOKENS = 1024  # larger batches are no faster on a CPU, and take far more memory

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Vectors can be compared only if they were made under the same name."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of length 1 for each text. Raises `Unavailable` if the model cannot be had."""


def local_embedder() -> Embedder | None:
    """None without the extra. Nothing is loaded or fetched before the first `embed`."""
    choice = os.environ.get("SAI_EMBEDDINGS") or MODEL
    installed = all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))
    return _shared(choice) if installed and choice.lower() != "off" else None


def unit(vectors: Any) -> Vectors:
    rows = np.asarray(vectors, dtype=np.float32)
    scaled: Vectors = rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12)
    return scaled


class OnnxEmbedder:
    def __init__(self, name: str) -> None:
        self.name = name

    def embed(self, texts: Sequence[str]) -> Vectors:
        tokenizer, session = self._model
        clean = [text[:MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        tokens = [tokenizer.encode(text).ids for text in clean]
        vectors = np.empty((len(texts), session.get_outputs()[0].shape[-1]), np.float32)
        # Texts of like length go together, so that little time is spent on padding.
        waiting = sorted(range(len(texts)), key=lambda index: len(tokens[index]))
        while waiting:
            width = len(tokens[waiting[-1]])
            batch = [waiting.pop() for _ in range(min(len(waiting), BATCH_TOKENS // width))]
            ids, mask = np.zeros((2, len(batch), width), np.int64)
            for row, index in enumerate(batch):
                ids[row, : len(tokens[index])] = tokens[index]
                mask[row, : len(tokens[index])] = 1
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            vectors[batch] = session.run(None, inputs)[0].sum(axis=1, where=mask[..., None] > 0)
        return unit(vectors)

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        # Both libraries report to their makers unless told otherwise before they are imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer = Tokenizer.from_file(self._file("tokenizer.json"))
            session = onnxruntime.InferenceSession(
                self._file("onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # none of the three libraries has a common base class
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
            raise Unavailable(
                f"The embedding model {self.name} could not be loaded ({cause}). Try again when "
                "online, or set SAI_EMBEDDINGS to a folder with tokenizer.json and "
                "onnx/model.onnx, or to off."
            ) from None
        tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), None
        return tokenizer.compile(), session

    def _file(self, name: str) -> str:
        if self.name != MODEL:
            return str(Path(self.name).expanduser() / name)
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(MODEL, name)  # asks nobody, unlike a download
        return cached if isinstance(cached, str) else hf_hub_download(MODEL, name, token=False)


_shared = cache(OnnxEmbedder)
