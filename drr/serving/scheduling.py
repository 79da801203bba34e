"""Sharing one guard among requests. Like ones are checked together, and long work gives way to short."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, NamedTuple

from drr.core.pausing import at_each_pause

_LONGEST_LINGER, _LINGER_SHARE = 0.02, 0.5
# How long a batch may run before it gives way, at its next pause, to requests of less than half its effort.
_TURN_SECONDS = 0.25
# A request shares a batch only with others of about its effort, and the batch is at most so many times the lightest.
_ALIKE, _MOST_COMPANY = 4, 64
_IDLE_SECONDS = 60


class _Job(NamedTuple):
    items: Sequence[Any]
    effort: int
    answer: Future[Sequence[Any]]


class _Abandoned(BaseException):
    """No `except Exception` on the way may take this for a victim's failure."""


class Scheduler:
    """Runs `work`, which maps items to as many answers and pauses often, in a thread of its own."""

    def __init__(self, work: Callable[[list[Any]], Sequence[Any]], size: int) -> None:
        self._work, self._size = work, size
        self._waiting: list[_Job] = []
        self._change = threading.Condition()
        self._has_worker = False
        self._last_step: float | None = None

    def submit(self, items: Sequence[Any], effort: int) -> Future[Sequence[Any]]:
        """Cancelling the future drops the work, even once it has begun."""
        job = _Job(items, effort, Future())
        with self._change:
            self._waiting = [*(other for other in self._waiting if not other.answer.cancelled()), job]
            self._change.notify()
            if not self._has_worker:
                self._has_worker = True
                threading.Thread(target=self._serve, daemon=True).start()  # A hung victim must not keep the process.
        return job.answer

    @property
    def stalled_seconds(self) -> float:
        """Since the running work last paused."""
        last = self._last_step
        return 0.0 if last is None else time.monotonic() - last

    def _serve(self) -> None:
        callers, linger = 1, 0.0
        while True:
            with self._change:
                if not self._change.wait_for(lambda: self._waiting, _IDLE_SECONDS):
                    self._has_worker = False
                    return
                # Those just answered are about to ask again. Starting without them would halve every batch from now
                # on. A lone caller never waits.
                self._change.wait_for(lambda: len(self._waiting) >= callers, linger)  # noqa: B023
            started, jobs = time.monotonic(), self._take(float("inf"))
            self._run(jobs)
            self._last_step = None
            callers = len(jobs) + len(self._waiting)
            linger = min(_LONGEST_LINGER, _LINGER_SHARE * (time.monotonic() - started))

    def _take(self, below: float) -> list[_Job]:
        """The oldest job of less effort than `below`, and those that can keep it company."""
        jobs: list[_Job] = []
        with self._change:
            waiting, self._waiting = [job for job in self._waiting if not job.answer.cancelled()], []
            for job in waiting:
                is_taken = job.effort < below and (not jobs or self._fit_together([*jobs, job]))
                (jobs if is_taken else self._waiting).append(job)
        return jobs

    def _fit_together(self, jobs: list[_Job]) -> bool:
        efforts = [job.effort for job in jobs]
        is_fair = max(efforts) <= _ALIKE * min(efforts) and sum(efforts) <= _MOST_COMPANY * min(efforts)
        return is_fair and sum(len(job.items) for job in jobs) <= self._size

    def _run(self, jobs: list[_Job]) -> None:
        if not jobs:
            return
        self._last_step = turn_began = time.monotonic()

        def give_way() -> None:
            nonlocal turn_began
            if all(job.answer.cancelled() for job in jobs):
                raise _Abandoned
            if time.monotonic() - turn_began > _TURN_SECONDS and (
                lighter := self._take(sum(job.effort for job in jobs) / 2)
            ):
                self._run(lighter)
                turn_began = time.monotonic()
            self._last_step = time.monotonic()

        try:
            with at_each_pause(give_way):
                answers = self._work([item for job in jobs for item in job.items])
        except _Abandoned:
            return
        except Exception as error:
            for job in jobs:
                with suppress(InvalidStateError):  # Its caller has left.
                    job.answer.set_exception(error)
            return
        for job in jobs:
            own, answers = answers[: len(job.items)], answers[len(job.items) :]
            with suppress(InvalidStateError):
                job.answer.set_result(own)
