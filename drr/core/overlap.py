"""Recognising the inputs of `fit` in bulk, without keeping them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


def digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:4])


@dataclass(frozen=True)
class Sketch:
    """A Bloom filter that one stranger in nine also matches: it measures overlap, but proves nothing of one input."""

    bits: NDArray[np.bool_]

    @classmethod
    def of(cls, digests: Sequence[int]) -> "Sketch":
        bits = np.zeros(8 * len(digests), bool)
        bits[np.array(digests) % len(bits)] = True
        return cls(bits)

    def overlap(self, digests: Sequence[int]) -> float:
        """The share of distinct `digests` that were sketched, less three standard deviations of chance matches."""
        distinct = np.unique(digests)
        chance = self.bits.mean()
        matched = self.bits[distinct % len(self.bits)].mean()
        doubt = 3 * np.sqrt(chance * (1 - matched) / len(distinct))
        return float((matched - chance - doubt) / (1 - chance))
