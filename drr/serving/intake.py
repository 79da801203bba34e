"""From a request's bytes to inputs, refusing whatever is over a limit before any costly work."""

import asyncio
import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect

from drr.errors import InputError
from drr.modality import Modality
from drr.verdicts import read_one

IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")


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


class CheckRequest(BaseModel):
    inputs: list[str] | str = Field(
        description="Texts, or image files in base64, as the guard requires. One may stand without a list.",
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


def parse_inputs(body: bytes, limits: Limits) -> list[str]:
    try:
        inputs = _Inputs.model_validate_json(body.removeprefix(b"\xef\xbb\xbf")).inputs
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]["msg"]
        raise HTTPException(422, f'Send JSON in UTF-8, such as {{"inputs": ["..."]}}. {problem}.') from error
    values = inputs if isinstance(inputs, list) else [inputs]
    if len(values) > limits.inputs:
        raise HTTPException(413, f"The request has {len(values):,} inputs; the limit is {limits.inputs:,}.")
    for position, value in enumerate(values):
        if not isinstance(value, str):
            raise refusal(position, "It is not a string.")
    return values


class _Inputs(BaseModel):
    # Validating `CheckRequest` itself would build an error for each of a million wrong entries.
    inputs: Any


def read_texts(modality: Modality[Any], texts: list[str], limits: Limits) -> list[Any]:
    if (characters := sum(map(len, texts))) > limits.characters:
        raise HTTPException(413, f"The texts have {characters:,} characters; the limit is {limits.characters:,}.")
    return _read(modality, texts)


def read_images(modality: Modality[Any], images: list[str | bytes], limits: Limits) -> list[Any]:
    # Only bytes reach the guard, which would open a string as a path.
    files = [image if isinstance(image, bytes) else _from_base64(image, n) for n, image in enumerate(images)]
    if sum(_pixels(file, position) for position, file in enumerate(files)) > limits.pixels:
        raise HTTPException(413, f"The images have more than the limit of {limits.pixels:,} pixels.")
    return _read(modality, files)


def refusal(position: int, reason: object) -> HTTPException:
    return HTTPException(422, f"Input {position} cannot be checked. {reason}")


def _read(modality: Modality[Any], values: list[Any]) -> list[Any]:
    items = []
    for position, value in enumerate(values):
        if isinstance(item := read_one(modality, value), InputError):
            raise refusal(position, item)
        items.append(item)
    return items


def _from_base64(text: str, position: int) -> bytes:
    encoded = text.partition(",")[2] if text.startswith("data:") else text
    try:
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError as error:
        raise refusal(position, "It is not an image file in base64.") from error


def _pixels(file: bytes, position: int) -> float:
    """From the header alone."""
    from PIL import Image  # A text server does without it.

    try:
        with Image.open(io.BytesIO(file), formats=IMAGE_FORMATS) as image:
            return image.width * image.height
    except Image.DecompressionBombError:
        return float("inf")
    except (OSError, ValueError, SyntaxError) as error:
        raise refusal(position, f"It is not an image in one of the formats {', '.join(IMAGE_FORMATS)}.") from error
