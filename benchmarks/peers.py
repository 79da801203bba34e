"""Set the default guard beside other benign-only detectors, on the recipes' victims, rows and attacks."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markdown import Markdown

from drr_lab.reporting import write_json
from drr_lab.tables import peers as tables
from drr_lab.vision.settings import PAPER_DATA_SETS
from drr_rivals.contest import Rows, contest

# For each attack, how many successes: on development rows, and on test rows. SST-2's test attacks are stored.
TEXT_ATTACKS = {
    "sst2": {
        "pwws": (40, 200),
        "genetic": (0, 20),
        "pwws_confident": (20, 75),
        "deepwordbug": (30, 150),
        "homoglyph": (0, 150),
        "masked_lm": (0, 50),
    },
    "ag_news": {"pwws": (40, 200)},
}
TRAINING_IMAGES = 10_000
NOISY_IMAGES = 500


def on_text(name: str, source: str | None, neighbors: Path | None) -> dict[str, Any]:
    from drr_lab.text.bench import READY_MADE_VICTIM, Bench
    from drr_lab.text.guards import default_guard
    from drr_rivals.text import text_peers

    bench = Bench.open(name, source, READY_MADE_VICTIM if name == "sst2" else "small", neighbors)

    def rows(split: str) -> Rows:
        wanted = {attack: counts[split == "test"] for attack, counts in TEXT_ATTACKS[name].items()}
        attacks = {attack: bench.adversarial(attack, split, count) for attack, count in wanted.items() if count}
        return Rows(bench.rows(split).texts, attacks)

    development, test, guard, train = rows("dev"), rows("test"), default_guard(bench), bench.data.train
    peers = text_peers(guard, bench.victim, train.texts, train.labels, len(bench.fit_texts))
    detectors = contest(guard, peers, development, test, timed=8, with_wordnet=default_guard(bench, wordnet=True))
    return bench.describe("test") | {"detectors": detectors}


def on_images(name: str, source: str | None) -> dict[str, Any]:
    from drr_lab.vision.bench import Bench, Split
    from drr_lab.vision.guards import default_guard
    from drr_lab.vision.harmless import noisy
    from drr_rivals.images import image_peers

    bench = Bench(name, "quick" if name == "sample" else "cpu", source)

    def rows(split: Split, names: list[str]) -> Rows:
        attacks = {attack: list(bench.attacked(attack, split).images) for attack in names}
        return Rows(list(bench.negatives(split)), {attack: images for attack, images in attacks.items() if images})

    development, test = rows("development", [*bench.data.paper_attacks, "fgsm-8"]), rows("test", [*bench.data.attacks])
    test = replace(test, noisy=list(noisy(bench.negatives()[:NOISY_IMAGES])))
    guard = default_guard(bench)
    images, labels = (column[:TRAINING_IMAGES] for column in bench.training())
    peers = image_peers(guard, bench.victim, images / 255, labels)
    return bench.describe() | {"detectors": contest(guard, peers, development, test, timed=128)}


def main() -> None:
    names = [*TEXT_ATTACKS, *PAPER_DATA_SETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", nargs="+", choices=[*names, "sample"], default=names, help="sample: digits")
    parser.add_argument("--data", type=Path, help="instead of the hub: a folder that holds a data set per name")
    parser.add_argument("--neighbors", type=Path, help="as for the text recipes, should a stored Genetic attack fail")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="folder for the JSON (default: runs)")
    options = parser.parse_args()
    for name in options.dataset:
        source = str(options.data / name) if options.data and name != "sample" else None
        result = on_text(name, source, options.neighbors) if name in TEXT_ATTACKS else on_images(name, source)
        write_json(options.out / f"peers_{name}.json", result)
        Console().print(Markdown(tables.ranking({name: result})))


if __name__ == "__main__":
    main()
