"""Measure again all that the docs publish. A result that is already in --out is kept, so a stopped run resumes."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from drr_lab.sources import REPOSITORY
from drr_lab.vision.settings import PAPER_DATA_SETS

FURTHER_ATTACKS = ["pwws", "genetic", "pwws_confident", "deepwordbug", "homoglyph", "masked_lm"]


def commands(options: argparse.Namespace) -> Iterator[tuple[str, list[object]]]:
    """Each result's name, and the script and arguments that write it."""

    def given(**values: object) -> list[object]:
        return [word for name, value in values.items() if value for word in (f"--{name}", value)]

    def into_file(name: str, *words: object) -> tuple[str, list[object]]:
        return name, [*words, "--out", options.out / f"{name}.json"]

    def into_folder(name: str, *words: object) -> tuple[str, list[object]]:
        return name, [*words, *data, "--out", options.out]

    data = given(data=options.data)
    for name, attacks in (("sst2", ["--attacks", *FURTHER_ATTACKS]), ("ag_news", [])):
        its_data = given(data=options.data and options.data / name)
        yield into_file(f"text_{name}", f"recipes/text_{name}.py", *attacks, *its_data)
    for name in PAPER_DATA_SETS:
        yield into_folder(f"vision_{name}", "recipes/vision.py", "--dataset", name)
    yield into_folder("ablation_cifar10", "recipes/ablation.py")
    for name in ("mnist", "svhn"):
        yield into_folder(f"adaptive_vision_{name}", "recipes/adaptive.py", "--dataset", name)
    for name, weaker in (("mnist", 0), ("svhn", 0), ("cifar10", 30)):
        yield into_folder(f"witness_{name}", "recipes/witness.py", "--dataset", name, *given(weaker=weaker))
    for part in ("traffic", "text", "images"):
        yield into_folder(f"probing_{part}", "recipes/probing.py", part)
    yield into_file("photographs", "recipes/photographs.py", options.photographs)
    outside = given(hatecheck=options.hatecheck, hatemoji=options.hatemoji)
    for name in ("tweets", "sms", "german"):
        yield into_file(f"moderation_{name}", "recipes/moderation.py", name, *data, *outside * (name == "tweets"))
    for name in ("sst2", *PAPER_DATA_SETS):
        yield into_folder(
            f"peers_{name}", "benchmarks/peers.py", "--dataset", name, *given(neighbors=options.neighbors)
        )
    for name in ("sst2", "cifar10"):
        yield into_folder(f"weights_{name}", "recipes/weights.py", name)
    yield into_file("speed", "benchmarks/speed.py", *data)
    yield into_file("serving", "benchmarks/serving.py", "--per-round", 96, "--requests", 1000)
    yield into_file("streaming", "benchmarks/streaming.py", "--rows", 128)


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("names", nargs="*", help="only the results whose names start so, such as vision or text_sst2")
    options.add_argument("--data", type=Path, help="instead of the hub: a folder that holds a data set per name")
    options.add_argument("--photographs", type=Path, default=Path("photographs"), help="the NIPS 2017 folder")
    options.add_argument("--neighbors", type=Path, help="the Genetic attack's neighbour lists, for the text peers")
    options.add_argument("--hatecheck", type=Path, help="HateCheck's test_suite_cases.csv")
    options.add_argument("--hatemoji", type=Path, help="HatemojiBuild's test.csv")
    options.add_argument("--out", type=Path, default=Path("runs"), help="default: runs")
    options.add_argument("--list", action="store_true", help="print the commands, and run none")
    return options


def main(chosen: argparse.Namespace) -> None:
    failed = []
    wanted = {name: words for name, words in commands(chosen) if name.startswith(tuple(chosen.names) or "")}
    if not wanted:
        raise SystemExit(f"No result starts so. They are {', '.join(dict(commands(chosen)))}.")
    for result, (script, *words) in wanted.items():
        if chosen.list or not (chosen.out / f"{result}.json").exists():
            print(shlex.join(["python", *map(str, (script, *words))]), flush=True)
            if not chosen.list and subprocess.call([sys.executable, REPOSITORY / str(script), *map(str, words)]):
                failed.append(result)
    if failed:
        raise SystemExit(f"Not measured: {', '.join(failed)}. Each command has said why.")


if __name__ == "__main__":
    main(parser().parse_args())
