"""Dynamic batching: requests that wait together are checked together."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

_LONGEST_LINGER = 0.02
_LINGER_SHARE = 0.5


class _Job(NamedTuple):
    items: Sequence[Any]
    answer: asyncio.Future[Sequence[Any]]


class Batcher:
    """Runs `work`, which maps items to as many answers, on one batch at a time and off the event loop."""

    def __init__(self, work: Callable[[list[Any]], Sequence[Any]], size: int) -> None:
        self._work = work
        self._size = size
        self._waiting: deque[_Job] = deque()
        self._waiting_items = 0
        self._arrival = asyncio.Event()
        self._runner: asyncio.Task[None] | None = None
        self._callers = 1
        self._linger = 0.0

    async def submit(self, items: Sequence[Any]) -> Sequence[Any]:
        job = _Job(items, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._waiting_items += len(items)
        self._arrival.set()
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._drain())
        return await job.answer

    async def _drain(self) -> None:
        while self._waiting:
            await self._await_usual_callers()
            jobs = self._take()
            started = time.monotonic()
            await self._run(jobs)
            self._callers = len(jobs) + len(self._waiting)
            self._linger = min(_LONGEST_LINGER, _LINGER_SHARE * (time.monotonic() - started))

    async def _await_usual_callers(self) -> None:
        """Those just answered are about to ask again. Starting without them would halve every batch from now on.

        A lone caller never waits.
        """
        self._arrival = asyncio.Event()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._linger):
                while len(self._waiting) < self._callers and self._waiting_items < self._size:
                    await self._arrival.wait()
                    self._arrival.clear()

    def _take(self) -> list[_Job]:
        jobs = [self._waiting.popleft()]
        count = len(jobs[0].items)
        while self._waiting and count + len(self._waiting[0].items) <= self._size:
            jobs.append(self._waiting.popleft())
            count += len(jobs[-1].items)
        self._waiting_items -= count
        return jobs

    async def _run(self, jobs: list[_Job]) -> None:
        try:
            answers = await asyncio.to_thread(self._work, [item for job in jobs for item in job.items])
        except Exception as error:
            for job in jobs:
                if not job.answer.done():
                    job.answer.set_exception(error)
            return
        for job in jobs:
            own, answers = answers[: len(job.items)], answers[len(job.items) :]
            if not job.answer.done():  # Its caller may have been cancelled.
                job.answer.set_result(own)
