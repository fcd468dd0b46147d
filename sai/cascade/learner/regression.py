"""Kernel ridge regression that takes its examples a batch at a time, and stays exact.

It keeps the Cholesky factor of the kernel matrix. New examples only add rows to that factor, so
a fit after every batch costs little more than one fit on everything.
"""

import numpy as np

from sai.cascade.learner.features import Array


class Regression:
    def __init__(self) -> None:
        # For each batch: its rows of the factor left of the diagonal, and its inverted diagonal.
        self._batches: list[tuple[Array, Array]] = []
        self._solved = np.zeros((0, 0), np.float32)

    def add(self, to_earlier: Array, among: Array, labels: Array) -> None:
        """Takes the batch's kernel against the earlier examples, and its own with the ridge."""
        rows = np.array(to_earlier, np.float32, order="C")
        for left, inverse in self._batches:
            start, end = left.shape[1], left.shape[1] + len(left)
            rows[:, start:end] = (rows[:, start:end] - rows[:, :start] @ left.T) @ inverse.T
        unexplained = among.astype(float) - rows @ rows.T
        inverse = np.linalg.inv(np.linalg.cholesky(unexplained)).astype(np.float32)
        self._batches.append((rows, inverse))

        width = max(self._solved.shape[1], labels.max() + 1)
        solved = np.pad(self._solved, ((0, 0), (0, width - self._solved.shape[1])))
        targets = (labels[:, None] == np.arange(width)).astype(np.float32)
        self._solved = np.vstack([solved, inverse @ (targets - rows @ solved)])

    def weights(self) -> Array:
        """By example and label. An item's scores are its kernel row times these."""
        weights = self._solved.copy()
        for left, inverse in reversed(self._batches):
            start, end = left.shape[1], left.shape[1] + len(left)
            weights[start:end] = inverse.T @ weights[start:end]
            weights[:start] -= left.T @ weights[start:end]
        return weights
