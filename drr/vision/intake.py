"""Images as they arrive in tables and requests."""

import base64
from pathlib import Path
from typing import Any

from PIL import Image

from drr.core.intake import Intake
from drr.errors import InputError
from drr.vision.formats import FORMATS, SUFFIXES, UNREADABLE, opened


class ImageIntake(Intake):
    noun = "image"
    column_names = ("image", "img", "path", "file", "file_name", "filename", "image_path")
    file_suffixes = SUFFIXES
    media_type = "image/"
    unit = "pixels"

    def could_hold(self, cell: Any) -> bool:
        if isinstance(cell, str):
            return cell.lower().endswith(tuple(SUFFIXES)) and not cell.startswith(("http:", "https:"))
        return isinstance(cell, bytes) or (isinstance(cell, dict) and "bytes" in cell)

    def from_cell(self, cell: Any, folder: Path) -> Any:
        if isinstance(cell, dict):  # How `datasets` stores an image.
            cell = cell.get("bytes") or cell.get("path")
        if not isinstance(cell, str | bytes):
            raise InputError("holds neither an image nor its path.")
        return folder / cell if isinstance(cell, str) else cell

    def from_request(self, value: Any) -> bytes:
        """Only bytes reach the guard, which would open a string as a path."""
        if isinstance(value, bytes):
            return value
        try:
            encoded = value.partition(",")[2] if value.startswith("data:") else value
            return base64.b64decode("".join(encoded.split()), validate=True)
        except (ValueError, AttributeError) as error:
            raise InputError("is not an image file in base64.") from error

    def size(self, value: bytes) -> float:
        try:
            with opened(value) as image:
                return image.width * image.height * getattr(image, "n_frames", 1)
        except Image.DecompressionBombError:
            return float("inf")
        except UNREADABLE as error:
            raise InputError(f"is not an image in one of the formats {', '.join(FORMATS)}.") from error
