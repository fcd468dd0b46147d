"""A tiny embedder: hashed words, where a few listed words mean the same."""

import re
import zlib

import numpy as np

from sai.embeddings import unit

SAME = {"automobile": "car", "physician": "doctor", "puppy": "dog"}


class FakeEmbedder:
    def __init__(self, name="fake", width=256):
        self.name = name
        self.width = width
        self.embedded = []

    def embed(self, texts):
        self.embedded += texts
        vectors = np.zeros((len(texts), self.width))
        for row, text in enumerate(texts):
            for word in re.findall(r"\w+", text.lower()):
                vectors[row, zlib.crc32(SAME.get(word, word).encode()) % self.width] += 1
        return unit(vectors)
