"""The routes."""

from fastapi import FastAPI, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from drr.core.verdicts import Verdict
from drr.guard import Guard, judge_of
from drr.monitoring import Monitor
from drr.serving.requests import CheckRequest, Limits
from drr.serving.service import Service


class Answer(BaseModel):
    label: int | list[bool] = Field(description="The victim's class index, or whether each of its labels is set.")
    label_name: str | list[str] | None = Field(None, description="If the victim names its classes.")
    adversarial: bool
    probing: bool | None = Field(None, description="Only with --monitor. If it is true, so is adversarial.")
    repaired: int | list[bool] = Field(description="The label once the evasion is undone, or else the same.")
    repaired_name: str | list[str] | None = None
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


def create_app(
    guard: Guard | Monitor,
    *,
    show_scores: bool = False,
    limits: Limits | None = None,
    caller_header: str | None = None,
) -> FastAPI:
    """An ASGI app for a calibrated guard, or a monitor of one. Scores are hidden by default: they help an attacker.

    A monitor counts for each value of `caller_header`, and over all callers for a request without it.
    """
    monitor, judge = (guard, judge_of(guard.guard)) if isinstance(guard, Monitor) else (None, judge_of(guard))
    service, intake = Service(judge, limits or Limits(), monitor), judge.modality.intake
    hidden = {} if show_scores else {"p_value": None, "score": None}
    app = FastAPI(title="drr", summary=f"Flags adversarial {intake.noun}s.", version="1", redoc_url=None)
    bodies = {"application/json": {"schema": CheckRequest.model_json_schema()}}
    if intake.media_type:
        bodies[f"{intake.media_type}*"] = {"schema": {"type": "string", "format": "binary"}}

    def answer(verdict: Verdict, probing: bool | None) -> Answer:
        flags = {"probing": probing, "adversarial": verdict.adversarial or bool(probing)}
        return Answer.model_validate(vars(verdict) | hidden | flags)

    @app.post(
        "/check",
        response_model_exclude_none=True,
        responses={status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()},
        openapi_extra={"requestBody": {"required": True, "content": bodies}},
    )
    async def check(request: Request) -> CheckResponse:
        """The victim's label and the guard's verdict for each input."""
        # A proxy that appends its header comes after whatever the client wrote.
        status, callers = 500, request.headers.getlist(caller_header or "")
        try:
            with service.metrics.latency.time():
                verdicts = await service.check(request, (callers and callers[-1]) or None)
            status = 200
            return CheckResponse(results=[answer(*each) for each in verdicts])
        except HTTPException as error:
            status = error.status_code
            raise
        finally:
            service.metrics.requests.labels(status).inc()

    @app.get("/health", responses={503: {"model": Problem, "description": "The victim fails or hangs."}})
    async def health() -> dict[str, str]:
        """Whether the guard can check inputs."""
        await service.require_healthy()
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app
