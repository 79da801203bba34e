"""The command line that the image recipes share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from drr_lab.vision.bench import Bench
from drr_lab.vision.settings import PAPER_DATA_SETS, PROFILES


def image_parser(description: str | None, data_sets: Sequence[str]) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--dataset", nargs="+", choices=PAPER_DATA_SETS, default=data_sets)
    parser.add_argument(
        "--data",
        help="instead of the hub: a folder that is the data set or holds one per name, or 'sample' for "
        "scikit-learn's digits, which needs no download",
    )
    parser.add_argument("--profile", choices=PROFILES, help="default: quick for the sample, otherwise cpu")
    parser.add_argument(
        "--out", type=Path, default=Path("runs"), help="folder for the JSON and figures (default: runs)"
    )
    return parser


def benches(options: Namespace) -> Iterator[Bench]:
    if options.data == "sample":
        yield Bench("sample", options.profile or "quick")
        return
    for name in options.dataset:
        source = options.data
        if source and Path(source, name).is_dir():
            source = str(Path(source, name))
        elif source and len(options.dataset) > 1:
            raise SystemExit(f"{source} has no folder named {name}. If it is one data set, say which with --dataset.")
        yield Bench(name, options.profile or "cpu", source)


def result_path(options: Namespace, recipe: str, bench: Bench) -> Path:
    """The published profile has the plain name; no other overwrites it."""
    profile = "" if bench.profile_name == "cpu" else f"_{bench.profile_name}"
    return options.out / f"{recipe}_{bench.name}{profile}.json"
