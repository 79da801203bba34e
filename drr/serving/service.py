"""One request's way from its bytes to its verdicts."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, groupby
from typing import Any

from fastapi import HTTPException, Request

from drr.core.judge import Judge
from drr.core.verdicts import Verdict, judge_each
from drr.errors import InputError, VictimError
from drr.monitoring import Monitor
from drr.serving import requests
from drr.serving.capacity import Capacity, unavailable
from drr.serving.metrics import Metrics
from drr.serving.requests import Limits
from drr.serving.scheduling import Scheduler

_log = logging.getLogger("drr.serving")

# Decoding takes about 25 bytes a pixel, so requests above this size take turns, and smaller ones pass them.
_LARGE_PIXELS = 4_000_000
# A victim that is a function cannot pause, so it is never given more than this at once.
_MOST_EFFORT_AT_ONCE = 32
_CLIENT_LEFT = 499


class Service:
    def __init__(self, judge: Judge, limits: Limits, monitor: Monitor | None) -> None:
        self.metrics, self._monitor = Metrics(judge.calibration, monitor), monitor
        self._judge, self._modality, self._limits = judge, judge.modality, limits
        self._scheduler = Scheduler(self._work, judge.modality.batch_size)
        self._small, self._large = ThreadPoolExecutor(2), ThreadPoolExecutor(1)
        self._inputs, self._bytes = Capacity(limits.queue), Capacity(limits.queue_bytes)
        self.metrics.queued.set_function(lambda: self._inputs.used)
        self._is_down = False

    async def check(self, request: Request, caller: str | None) -> list[tuple[Verdict, bool | None]]:
        """The guard's verdicts, each with whether the input is probing, if there is a monitor."""
        with self._bytes.share() as take_bytes, self._inputs.share() as take_inputs:
            values = self._values(request, await requests.read_body(request, self._limits, take_bytes))
            take_inputs(len(values))
            # With the body read, all that can still arrive is word that the client has left.
            work, left = asyncio.create_task(self._answer(values, caller)), asyncio.ensure_future(request.receive())
            try:
                await asyncio.wait([work, left], return_when=asyncio.FIRST_COMPLETED)
                if not work.done():
                    raise HTTPException(_CLIENT_LEFT, "The client left.")
                outcomes, probing = work.result()
            finally:
                work.cancel()
                left.cancel()
        for position, outcome in enumerate(outcomes):
            if isinstance(outcome, InputError):
                _log.warning("%r", str(outcome))  # The victim's own error is no business of the caller's.
                raise requests.refusal(position, "The model failed on it.")
        self.metrics.record([verdict.adversarial for verdict in outcomes])
        self.metrics.probing.inc(sum(map(bool, probing)))
        return list(zip(outcomes, probing, strict=True))

    async def require_healthy(self) -> None:
        self._require_progress()
        # A server that is reported down gets no traffic, so it must notice by itself that the victim is back.
        if self._is_down:
            await self._outcomes(list(self._modality.canaries()[:1]))

    def _values(self, request: Request, body: bytes) -> list[Any]:
        own, given = self._modality.intake.media_type, request.headers.get("content-type", "")
        is_file = own and given.startswith((own, "application/octet-stream"))
        return [body] if is_file else requests.parse_inputs(body, self._limits)

    async def _answer(self, values: list[Any], caller: str | None) -> tuple[list[Any], list[bool | None]]:
        items, probing = await self._items(values), [None] * len(values)
        if self._monitor:  # First, so that a request counts even if its client leaves.
            probing = (await asyncio.to_thread(self._monitor._record, items, caller)).tolist()
        return await self._outcomes(items), list(probing)

    async def _items(self, values: list[Any]) -> list[Any]:
        intake, run = self._modality.intake, asyncio.get_running_loop().run_in_executor
        if not intake.media_type:
            inputs, _ = requests.sized(intake, values, self._limits)
            return requests.read_items(self._modality, inputs)
        inputs, size = await run(self._small, requests.sized, intake, values, self._limits)
        lane = self._large if size > _LARGE_PIXELS else self._small
        return await run(lane, requests.read_items, self._modality, inputs)

    async def _outcomes(self, items: list[Any]) -> list[Any]:
        if not items:
            return []
        self._require_progress()
        answer = asyncio.wrap_future(self._scheduler.submit(items, sum(map(self._modality.effort, items))))
        try:
            while not (await asyncio.wait([answer], timeout=self._limits.stall_seconds / 10))[0]:
                self._require_progress()
            outcomes = list(answer.result())
        except VictimError as error:
            self._is_down = True
            _log.error("%s", error)
            raise unavailable("The model is failing.") from error
        finally:
            answer.cancel()
        self._is_down = False
        return outcomes

    def _require_progress(self) -> None:
        if self._scheduler.stalled_seconds > self._limits.stall_seconds:
            raise unavailable(f"The model has not answered for over {self._limits.stall_seconds:g} seconds.")

    def _work(self, items: list[Any]) -> list[Verdict | InputError]:
        self.metrics.batch_size.observe(len(items))
        efforts = accumulate(map(self._modality.effort, items))
        parts = groupby(zip(efforts, items, strict=True), lambda entry: (entry[0] - 1) // _MOST_EFFORT_AT_ONCE)
        return [outcome for _, part in parts for outcome in judge_each(self._judge, [item for _, item in part])]
