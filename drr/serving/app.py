"""The routes."""

import asyncio
import logging
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from drr.errors import DRRError, InputError, VictimError
from drr.guard import Guard
from drr.serving import intake
from drr.serving.batching import Batcher
from drr.serving.capacity import Capacity, unavailable
from drr.serving.intake import CheckRequest, Limits
from drr.serving.metrics import Metrics
from drr.verdicts import Verdict, judge_each

_log = logging.getLogger("drr.serving")

# Decoding takes about 30 bytes a pixel, so few requests may do it at once.
_DECODERS = 2


class Answer(BaseModel):
    label: int = Field(description="The victim's class index.")
    adversarial: bool
    p_value: float | None = Field(None, description="Only if the server was started with --show-scores.")
    score: float | None = Field(None, description="Only if the server was started with --show-scores.")


class CheckResponse(BaseModel):
    results: list[Answer] = Field(description="One for each input, in order.")


class Problem(BaseModel):
    detail: str


_PROBLEMS = {
    408: "The body came too slowly.",
    413: "The request is over a limit.",
    422: "The request is malformed, or one of its inputs cannot be checked.",
    503: "The server is overloaded, or the victim is down. Try again later.",
}


def create_app(guard: Guard, *, show_scores: bool = False, limits: Limits | None = None) -> FastAPI:
    """An ASGI app for a calibrated text or image guard. Scores are hidden by default: they help an attacker."""
    service = _Service(guard, show_scores, limits or Limits())
    app = FastAPI(title="drr", summary=f"Flags adversarial {guard.modality.noun}s.", version="1", redoc_url=None)
    bodies = {"application/json": {"schema": CheckRequest.model_json_schema()}}
    if guard.modality.noun == "image":
        bodies["image/*"] = {"schema": {"type": "string", "format": "binary"}}

    @app.post(
        "/check",
        response_model_exclude_none=True,
        responses={status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()},
        openapi_extra={"requestBody": {"required": True, "content": bodies}},
    )
    async def check(request: Request) -> CheckResponse:
        """The victim's label and the guard's verdict for each input."""
        status = 500
        try:
            with service.metrics.latency.time():
                response = await service.check(request)
            status = 200
            return response
        except HTTPException as error:
            status = error.status_code
            raise
        finally:
            service.metrics.requests.labels(status).inc()

    @app.get("/health", responses={503: {"model": Problem, "description": "The guard fails on every input."}})
    async def health() -> dict[str, str]:
        """Whether the guard can check inputs."""
        await service.require_healthy()
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


class _Service:
    def __init__(self, guard: Guard, show_scores: bool, limits: Limits) -> None:
        if guard.modality.noun not in ("text", "image"):
            raise DRRError("Only a text or an image guard can be served.")
        self.metrics = Metrics(guard.calibration)
        self._guard, self._show_scores, self._limits = guard, show_scores, limits
        self._batcher = Batcher(self._judge, guard.modality.batch_size)
        self._decoders = asyncio.Semaphore(_DECODERS)
        self._inputs, self._bytes = Capacity(limits.queue), Capacity(limits.queue_bytes)
        self.metrics.queued.set_function(lambda: self._inputs.used)
        self._is_down = False

    async def check(self, request: Request) -> CheckResponse:
        with self._bytes.share() as take_bytes, self._inputs.share() as take_inputs:
            values = self._values(request, await intake.read_body(request, self._limits, take_bytes))
            take_inputs(len(values))
            outcomes = await self._outcomes(await self._read(values))
        for position, outcome in enumerate(outcomes):
            if isinstance(outcome, InputError):
                _log.warning("%r", str(outcome))  # The victim's own error is no business of the caller's.
                raise intake.refusal(position, "The model failed on it.")
        self.metrics.record([verdict.adversarial for verdict in outcomes])
        return CheckResponse(results=[self._answer(verdict) for verdict in outcomes])

    async def require_healthy(self) -> None:
        # A server that is reported down gets no traffic, so it must notice by itself that the victim is back.
        if self._is_down:
            await self._outcomes(list(self._guard.modality.canaries()[:1]))

    def _values(self, request: Request, body: bytes) -> list[Any]:
        is_file = request.headers.get("content-type", "").startswith(("image/", "application/octet-stream"))
        return [body] if is_file and self._guard.modality.noun == "image" else intake.parse_inputs(body, self._limits)

    async def _read(self, values: list[Any]) -> list[Any]:
        if self._guard.modality.noun == "text":
            return intake.read_texts(self._guard.modality, values, self._limits)
        async with self._decoders:
            return await asyncio.to_thread(intake.read_images, self._guard.modality, values, self._limits)

    async def _outcomes(self, items: list[Any]) -> list[Any]:
        if not items:
            return []
        try:
            outcomes = list(await self._batcher.submit(items))
        except VictimError as error:
            self._is_down = True
            _log.error("%s", error)
            raise unavailable("The model is failing.") from error
        self._is_down = False
        return outcomes

    def _judge(self, items: list[Any]) -> list[Verdict | InputError]:
        self.metrics.batch_size.observe(len(items))
        return judge_each(self._guard, items)

    def _answer(self, verdict: Verdict) -> Answer:
        if self._show_scores:
            return Answer(**vars(verdict))
        return Answer(label=verdict.label, adversarial=verdict.adversarial, p_value=None, score=None)
