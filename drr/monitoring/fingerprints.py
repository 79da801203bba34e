"""All that a monitor keeps of an input. Without the salt, a guess at the input cannot be checked against it."""

import hashlib
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drr.core.modality import Traits

HASHES = 64
FINGERPRINT = np.dtype(
    [("time", "<f8"), ("caller", "<u8"), ("exact", "<u8"), ("copies", "<u4"), ("hashes", "<u2", HASHES)]
)
NO_CALLER = 0
Fingerprints = NDArray[Any]


class Fingerprinter:
    """The share of `hashes` that two fingerprints have in common estimates the share of their inputs' pieces."""

    def __init__(self, salt: bytes) -> None:
        from datasketch import MinHash  # Slow to import.

        self._salt = salt
        self._blank = MinHash(HASHES, hashfunc=self._short_hash)

    def __call__(self, inputs: Sequence[Traits], caller: str | None) -> Fingerprints:
        who = NO_CALLER if caller is None else self.hash(caller.encode(errors="surrogatepass"))
        rows = [(time.time(), who, self.hash(traits.exact), 0, self._min_hashes(traits)) for traits in inputs]
        return np.array(rows, FINGERPRINT)

    def hash(self, content: bytes, size: int = 8) -> int:
        return int.from_bytes(hashlib.blake2b(content, digest_size=size, key=self._salt).digest())

    def _short_hash(self, piece: bytes) -> int:
        return self.hash(piece, 4)

    def _min_hashes(self, traits: Traits) -> NDArray[np.uint16]:
        sketch = self._blank.copy()
        sketch.update_batch(traits.pieces or [traits.exact])
        return sketch.hashvalues.astype(np.uint16)  # The low bits, which are as good as random.
