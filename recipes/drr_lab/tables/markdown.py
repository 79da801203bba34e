import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from drr_lab.sources import RESULTS

NOT_MEASURED = "not measured"
TEXT_RESULTS = {"text_sst2": "SST-2, BERT", "text_ag_news": "AG News, ALBERT"}
VISION_RESULTS = {
    "vision_mnist": "MNIST",
    "vision_svhn": "SVHN",
    "vision_cifar10": "CIFAR-10",
    "vision_cifar100": "CIFAR-100",
}
PEER_RESULTS = {
    "peers_sst2": "SST-2, DistilBERT",
    **{name.replace("vision", "peers"): title for name, title in VISION_RESULTS.items()},
}
ATTACK_TITLES = {
    "pwws": "PWWS",
    "genetic": "Genetic",
    "pwws_confident": "PWWS to 99.5%",
    "deepwordbug": "DeepWordBug",
    "homoglyph": "Homoglyphs",
    "masked_lm": "Masked LM",
}


def read(name: str) -> dict[str, Any]:
    """A result file's content, which is empty if it has not been measured."""
    path = RESULTS / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def measured(titles: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """By title, those of the results that exist."""
    return {title: result for name, title in titles.items() if (result := read(name))}


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *([*row, *[""] * (len(header) - len(row))] for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def rates(cell: Mapping[str, Any]) -> str:
    return f"{cell['tpr_at_10_fpr']:.0%} / {cell['tpr_at_5_fpr']:.0%}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
