import hashlib
import threading
from collections.abc import Sequence
from dataclasses import replace
from secrets import token_bytes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drr.core.streams import chunks
from drr.guard import Guard, judge_of
from drr.monitoring.fingerprints import Fingerprinter
from drr.monitoring.ledger import Ledger
from drr.monitoring.relay import Relay
from drr.result import Result

# Ordinary traffic now and then has `copies` near-copies of an input, but hardly ever so many times that.
_BEYOND_DOUBT = 3


class Monitor:
    """A guard with a memory, which also flags an input that follows `copies` different near-copies of itself.

    It remembers salted fingerprints of the last `capacity` inputs, each for `seconds`. Monitors of one saved guard
    share those if they have the same `store`, the URL of a Redis or Valkey server. Safe to call from several threads.
    """

    def __init__(
        self,
        guard: Guard,
        *,
        copies: int = 5,
        capacity: int = 100_000,
        seconds: float = 24 * 3600,
        store: str | None = None,
    ) -> None:
        if not 1 <= copies < capacity or not seconds > 0:
            raise ValueError("copies must be at least 1 and less than capacity, and seconds above 0.")
        self.guard, self._judge, self._copies = guard, judge_of(guard), copies
        # Replicas need one salt that the store does not know. Their guard's calibration is such a secret.
        secret = self._judge.calibration.scores.tobytes()
        self._fingerprints = Fingerprinter(hashlib.sha256(secret).digest() if store else token_bytes(32))
        self._judge.modality.traits(self._judge.modality.canaries()[0])  # Refuses a modality that has none.
        self._ledger = Ledger(capacity, seconds)
        self._relay = Relay(store, f"{self._fingerprints.hash(b''):x}", capacity, seconds) if store else None
        self._lock = threading.Lock()

    @property
    def is_sharing(self) -> bool:
        """Whether there is a store, and it answered when it was last asked."""
        return self._relay is not None and self._relay.is_connected

    def check(self, inputs: Any, caller: str | int | None = None) -> Result:
        """As `guard.check`, with `result.probing`. Only near-copies from this caller count, or all if it is None."""
        results = []
        for items in chunks(self._judge.modality.read(inputs), self._judge.modality.batch_size):
            probing, result = self._record(items, caller), self._judge.check(items)
            results.append(replace(result, probing=probing, adversarial=result.adversarial | probing))
        return Result.join(results) if results else self._judge.check([])

    def watch(self, inputs: Any, caller: str | int | None = None) -> NDArray[np.bool_]:
        """Remember inputs and say which are probing, without asking the victim or the guard."""
        batches = chunks(self._judge.modality.read(inputs), self._judge.modality.batch_size)
        return np.concatenate([np.zeros(0, bool), *(self._record(items, caller) for items in batches)])

    def _record(self, items: Sequence[Any], caller: str | int | None) -> NDArray[np.bool_]:
        modality, ledger = self._judge.modality, self._ledger
        prints = self._fingerprints(list(map(modality.traits, items)), None if caller is None else str(caller))
        counts, is_new = prints["copies"], np.zeros(len(prints), bool)
        with self._lock:
            if self._relay:
                ledger.add(self._relay.news())
            ledger.forget_expired()
            for row, one in enumerate(prints):
                counts[row] = ledger.near_copies(one, modality.alike, _BEYOND_DOUBT * self._copies)
                is_new[row] = not ledger.holds(one)
                if is_new[row]:  # Retries must not push other inputs out.
                    ledger.add(prints[row : row + 1])
            if self._relay:
                self._relay.publish(prints[is_new])
        return counts >= self._copies
