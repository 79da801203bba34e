"""All data sets side by side, on the attacks that the paper also ran."""

from statistics import mean
from typing import NamedTuple

from drr_lab.tables.markdown import TEXT_RESULTS, VISION_RESULTS, measured, table

DETECTORS = {"paper": "The paper", "drr": "Our DRR", "max_softmax": "Max softmax", "guard": "Default guard"}
# Fewer successes than this say too little to count in a mean.
_ENOUGH = 20


class Summary(NamedTuple):
    aucs: dict[str, float]
    """The mean for each of `DETECTORS`."""
    shares: dict[str, float]
    """Each signal's mean share of an attack's score."""


def summaries() -> dict[str, Summary]:
    found = {}
    for title, result in measured(TEXT_RESULTS | VISION_RESULTS).items():
        cells = [one for one in result["attacks"].values() if one.get("published") and one["successes"] >= _ENOUGH]
        figures = (cell["published"] for cell in cells)
        aucs = {"paper": mean(figure["drr"][0] if isinstance(figure, dict) else figure for figure in figures)}
        aucs |= {name: mean(cell["detectors"][name]["auc"] for cell in cells) for name in list(DETECTORS)[1:]}
        shares = {name: mean(cell["signals"][name]["share"] for cell in cells) for name in cells[0]["signals"]}
        found[title + " (PWWS only)" * (len(cells) == 1)] = Summary(aucs, shares)
    return found


def headline() -> str:
    return table(["Data", *DETECTORS.values()], ([title, *_aucs(each)] for title, each in summaries().items()))


def with_shares() -> str:
    rows = (
        [title, *_aucs(each), ", ".join(f"`{name}` {share:.0%}" for name, share in each.shares.items())]
        for title, each in summaries().items()
    )
    return table(["Data", *DETECTORS.values(), "Each signal's share of an attack's score"], rows)


def _aucs(each: Summary) -> list[str]:
    return [f"{auc:.3f}" for auc in each.aucs.values()]
