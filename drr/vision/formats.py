"""The image files that drr reads, wherever they come from."""

import io
from functools import cache
from typing import Any

from PIL import Image

# Named, because some of Pillow's other readers start outside programs.
_SUFFIXES_BY_FORMAT = {
    "PNG": ".png .apng",
    "JPEG": ".jpg .jpeg .jpe .jfif",
    "WEBP": ".webp",
    "AVIF": ".avif",
    "HEIF": ".heic .heif",
    "GIF": ".gif",
    "BMP": ".bmp",
    "TIFF": ".tif .tiff",
    "PPM": ".ppm .pgm .pbm .pnm",
}
FORMATS = tuple(_SUFFIXES_BY_FORMAT)
SUFFIXES = frozenset(" ".join(_SUFFIXES_BY_FORMAT.values()).split())
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, Image.DecompressionBombError)


def opened(source: Any) -> Image.Image:
    """From a path or bytes, by content and not by name. Only the header is read so far."""
    return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=_available())


@cache
def _available() -> list[str]:
    from pi_heif import register_heif_opener

    Image.init()
    register_heif_opener()
    return [name for name in FORMATS if name in Image.OPEN]
