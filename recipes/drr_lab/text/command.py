"""The command-line options and error messages that the text recipes share."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drr import DRRError
from drr_lab.text.bench import READY_MADE_VICTIM, Bench
from drr_lab.text.data import HUB_NAMES

_QUICK_VICTIMS = {"sst2": READY_MADE_VICTIM, "ag_news": "small"}


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(description=description)
    shared.add_argument("--data", help=f"a folder, a hub name, or 'sample' (default: {HUB_NAMES[name]})")
    shared.add_argument(
        "--victim",
        help="a hub name or folder whose class indices are the data's labels, or 'small' to fine-tune a MiniLM",
    )
    shared.add_argument("--split", choices=["dev", "test"], default="test", help="tune on dev only (default: test)")
    shared.add_argument("--neighbors", type=Path, help="for the Genetic attack: gzipped JSON of word: [neighbours]")
    shared.add_argument("--out", type=Path, help="the JSON file to write (default: under runs/)")
    return shared


def count(text: str) -> int:
    if int(text) < 2:
        raise argparse.ArgumentTypeError("must be at least 2")
    return int(text)


def open_bench(name: str, options: argparse.Namespace, ready_made: bool) -> Bench:
    """Unless the options name a victim, it is a quick one or the paper's."""
    if options.data == "sample":
        if name != "sst2" or options.split == "dev":
            raise SystemExit("The sample is of film reviews, for text_sst2.py, and has only a test split.")
        return Bench.open("sample", None, options.victim or READY_MADE_VICTIM, options.neighbors)
    return Bench.open(
        name, options.data, options.victim or (_QUICK_VICTIMS[name] if ready_made else None), options.neighbors
    )


@contextmanager
def explaining_errors() -> Iterator[None]:
    """End with a message in place of a traceback, where it is the user's turn to act."""
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit("Stopped. The attacks made so far are kept: run the same command to go on.") from None
    except (DRRError, OSError, ModuleNotFoundError) as error:
        raise SystemExit(f"{error}\nTo try the recipe on stored attacks, run text_sst2.py --data sample.") from error
