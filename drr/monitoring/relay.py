"""Passing fingerprints between replicas, through a stream in Redis or Valkey."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from drr.errors import DRRError, needs_extra
from drr.monitoring.fingerprints import FINGERPRINT, Fingerprints

_log = logging.getLogger("drr.monitoring")

_TIMEOUT_SECONDS, _RETRY_SECONDS = 0.5, 5.0
_PAGE = 5000


class Relay:
    """Every replica keeps a whole ledger of its own. So while the store is away, each still sees its own traffic."""

    def __init__(self, url: str, name: str, capacity: int, seconds: float) -> None:
        with needs_extra("serve"):
            import redis

        self._key, self._capacity, self._milliseconds = f"drr:monitor:{name}", capacity, round(1000 * seconds)
        self._author, self._last_read = os.urandom(8), b"0"
        self._failure, self._retry_at = redis.RedisError, 0.0
        self.is_connected = True
        limits = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS, "protocol": 2}
        try:
            self._client: Any = redis.Redis.from_url(re.sub("^valkey", "redis", url), **limits)
            self._client.ping()
        except (ValueError, redis.RedisError) as error:  # The URL stays out of the message: it may hold a password.
            raise DRRError(f"The monitor's store cannot be used: {error}") from error

    def publish(self, own: Fingerprints) -> None:
        if not len(own) or not self.is_connected:
            return
        commands = self._client.pipeline(transaction=False)
        for one in own:
            commands.xadd(self._key, {self._author: one.tobytes()}, maxlen=self._capacity)
        commands.xtrim(self._key, minid=max(0, round(1000 * time.time()) - self._milliseconds), approximate=False)
        commands.pexpire(self._key, self._milliseconds)
        with self._surviving_failure():
            commands.execute()

    def news(self) -> Fingerprints:
        """What the other replicas have published since the last call."""
        entries: list[Any] = []
        if time.monotonic() >= self._retry_at:
            with self._surviving_failure():
                while page := self._client.xrange(self._key, b"(" + self._last_read, count=_PAGE):
                    self._last_read = page[-1][0]
                    entries += page
                self.is_connected = True
        theirs = (content for _, entry in entries for author, content in entry.items() if author != self._author)
        return np.frombuffer(b"".join(each for each in theirs if len(each) == FINGERPRINT.itemsize), FINGERPRINT)

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        try:
            yield
        except self._failure as error:
            if self.is_connected:
                _log.warning("The monitor's store is away, so this replica sees only its own traffic: %s", error)
            self.is_connected, self._retry_at = False, time.monotonic() + _RETRY_SECONDS
