"""Where data comes from, and where costly work is kept between runs."""

import os
from pathlib import Path
from typing import Any

from drr.errors import needs_extra

REPOSITORY = Path(__file__).resolve().parents[2]
RESULTS = REPOSITORY / "results"


def cache_folder(*parts: str) -> Path:
    folder = Path(os.environ.get("DRR_CACHE", "~/.cache/drr")).expanduser().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def load_splits(source: str, config: str | None = None) -> Any:
    """The splits of a hub data set or a folder. If they cannot be had, stop: never switch to other data."""
    with needs_extra("recipes"):
        import datasets

    try:
        return datasets.load_dataset(source, config)
    except (OSError, ValueError) as error:
        raise SystemExit(
            f"Cannot load the data set {source!r}: {error}\n"
            "Ways forward: connect to the Hugging Face hub; pass --data FOLDER, with a file per split such as "
            "train.parquet; or pass --data sample to try the recipe on a small sample."
        ) from error
