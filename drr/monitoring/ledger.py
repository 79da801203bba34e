"""The latest fingerprints, in a fixed amount of memory."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drr.monitoring.fingerprints import HASHES, NO_CALLER, Fingerprints


class Ledger:
    """A ring, in which the newest fingerprint replaces the oldest. Searching all of it beats keeping an index."""

    def __init__(self, capacity: int, seconds: float) -> None:
        self.capacity, self.seconds = capacity, seconds
        self._times = np.zeros(capacity)
        self._callers, self._exact = np.zeros((2, capacity), np.uint64)
        self._copies = np.zeros(capacity, np.uint32)
        self._hashes = np.zeros((HASHES, capacity), np.uint16)
        self._added = 0

    def add(self, prints: Fingerprints) -> None:
        prints = prints[-self.capacity :]
        slots = np.arange(self._added, self._added + len(prints)) % self.capacity
        self._times[slots], self._callers[slots], self._exact[slots] = prints["time"], prints["caller"], prints["exact"]
        self._copies[slots], self._hashes[:, slots] = prints["copies"], prints["hashes"].T
        self._added += len(prints)

    def forget_expired(self) -> None:
        (slots,) = np.nonzero((self._times > 0) & (self._times < time.time() - self.seconds))
        self._times[slots] = self._callers[slots] = self._exact[slots] = self._copies[slots] = 0
        self._hashes[:, slots] = 0

    def holds(self, one: Any) -> bool:
        return bool((self._callers[np.flatnonzero(self._exact == one["exact"])] == one["caller"]).any())

    def near_copies(self, one: Any, alike: float, beyond_doubt: int) -> int:
        """How many other inputs like this one its caller sent before first sending it, so a retry fares the same.

        A search drifts away from where it began. So an input inherits a near-copy's count, if that is `beyond_doubt`.
        """
        slots = self._alike(one, alike)
        if one["caller"] != NO_CALLER:
            slots = slots[self._callers[slots] == one["caller"]]
        slots = slots[np.argsort((slots - self._added) % self.capacity)]  # The oldest first.
        earlier = slots[np.cumsum(self._exact[slots] == one["exact"]) == 0]
        inherited = int(self._copies[earlier].max(initial=0))
        return max(len(np.unique(self._exact[earlier])), inherited * (inherited >= beyond_doubt))

    def _alike(self, one: Any, alike: float) -> NDArray[np.intp]:
        shared = np.zeros(min(self._added, self.capacity), np.uint8)
        for column, value in zip(self._hashes, one["hashes"], strict=True):
            shared += (column[: len(shared)] == value).view(np.uint8)
        return np.flatnonzero(shared >= round(alike * HASHES))
