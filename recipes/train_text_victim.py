"""Train one of the paper's text victims again, as an adapter. The repository holds both, so this is seldom needed."""

import argparse
from pathlib import Path

from drr_lab.text import data, victims

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=victims.PAPER_VICTIMS)
    parser.add_argument("--data", help="a folder, in place of the hub")
    parser.add_argument("--out", type=Path, help="a new folder (default: the repository's own, if you have deleted it)")
    options = parser.parse_args()
    folder = options.out or victims.ADAPTERS / options.dataset
    if folder.exists():
        parser.error(f"{folder} exists, and the stored attacks are for that victim. Delete it, or pass --out.")
    rows = data.load(options.dataset, options.data).train
    victims.fine_tune(victims.PAPER_VICTIMS[options.dataset], rows, folder)
    print(f"Wrote {folder}, from {len(rows):,} rows")
