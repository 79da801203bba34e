"""From a request's bytes to inputs, refusing whatever is over a limit before any costly work."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect

from drr.core.intake import Intake
from drr.core.modality import Modality
from drr.core.verdicts import read_one
from drr.errors import InputError


@dataclass(frozen=True)
class Limits:
    """The most that one request may hold or take, and the most inputs and bytes that may await a verdict."""

    body_bytes: int = 16 << 20
    body_seconds: float = 30.0
    inputs: int = 256
    characters: int = 500_000
    pixels: int = 50_000_000
    queue: int = 1024
    queue_bytes: int = 512 << 20
    text_characters: int = 100_000
    stall_seconds: float = 30.0
    """How long one call to the victim may take before it counts as hung."""


class CheckRequest(BaseModel):
    inputs: list[Any] | str = Field(
        description="Texts, pairs of texts, or image files in base64. One string may stand without a list.",
        examples=[["A warm, funny and engaging film."]],
    )


async def read_body(request: Request, limits: Limits, take: Callable[[int], None]) -> bytes:
    too_large = HTTPException(413, f"The body is over the limit of {limits.body_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limits.body_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.body_seconds):
            async for part in request.stream():
                take(len(part))
                body += part
                if len(body) > limits.body_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, f"The body did not arrive within {limits.body_seconds:g} seconds.") from error
    return bytes(body)


def parse_inputs(body: bytes, limits: Limits) -> list[Any]:
    try:
        inputs = _Inputs.model_validate_json(body.removeprefix(b"\xef\xbb\xbf")).inputs
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]["msg"]
        raise HTTPException(422, f'Send JSON in UTF-8, such as {{"inputs": ["..."]}}. {problem}.') from error
    values = inputs if isinstance(inputs, list) else [inputs]
    if len(values) > limits.inputs:
        raise HTTPException(413, f"The request has {len(values):,} inputs; the limit is {limits.inputs:,}.")
    return values


class _Inputs(BaseModel):
    # Validating `CheckRequest` itself would build an error for each of a million wrong entries.
    inputs: Any


def sized(intake: Intake, values: list[Any], limits: Limits) -> tuple[list[Any], float]:
    """What to give the guard, and the size of it all."""
    inputs, sizes = [], []
    for position, value in enumerate(values):
        try:
            inputs.append(intake.from_request(value))
            sizes.append(intake.size(inputs[-1]))
        except InputError as error:
            raise refusal(position, f"It {error.reason}") from error
        if intake.unit == "characters" and sizes[-1] > limits.text_characters:
            raise HTTPException(413, f"Input {position} is over the limit of {limits.text_characters:,} characters.")
    if sum(sizes) > (limit := getattr(limits, intake.unit)):
        raise HTTPException(413, f"The {intake.noun}s have more than the limit of {limit:,} {intake.unit}.")
    return inputs, sum(sizes)


def read_items(modality: Modality[Any], values: list[Any]) -> list[Any]:
    items = []
    for position, value in enumerate(values):
        if isinstance(item := read_one(modality, value), InputError):
            raise refusal(position, item)
        items.append(item)
    return items


def refusal(position: int, reason: object) -> HTTPException:
    return HTTPException(422, f"Input {position} cannot be checked. {reason}")
