"""The routes."""

from fastapi import FastAPI, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from drr.guard import Guard, judge_of
from drr.serving.requests import CheckRequest, Limits
from drr.serving.service import Service


class Answer(BaseModel):
    label: int | list[bool] = Field(description="The victim's class index, or whether each of its labels is set.")
    label_name: str | list[str] | None = Field(None, description="If the victim names its classes.")
    adversarial: bool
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


def create_app(guard: Guard, *, show_scores: bool = False, limits: Limits | None = None) -> FastAPI:
    """An ASGI app for a calibrated guard. Scores are hidden by default: they help an attacker."""
    service, intake = Service(judge_of(guard), limits or Limits()), judge_of(guard).modality.intake
    hidden = {} if show_scores else {"p_value": None, "score": None}
    app = FastAPI(title="drr", summary=f"Flags adversarial {intake.noun}s.", version="1", redoc_url=None)
    bodies = {"application/json": {"schema": CheckRequest.model_json_schema()}}
    if intake.media_type:
        bodies[f"{intake.media_type}*"] = {"schema": {"type": "string", "format": "binary"}}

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
                verdicts = await service.check(request)
            status = 200
            return CheckResponse(results=[Answer.model_validate(vars(verdict) | hidden) for verdict in verdicts])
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
