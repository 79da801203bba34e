"""All data sets side by side, on the attacks that the paper also ran."""

from statistics import mean
from typing import NamedTuple

from drr_lab.tables import peers
from drr_lab.tables.markdown import PEER_RESULTS, TEXT_RESULTS, VISION_RESULTS, measured, table


class Summary(NamedTuple):
    """Mean AUCs, and each signal's mean share of an attack's score."""

    paper: float
    drr: float
    peer: float
    guard: float
    peer_title: str
    shares: dict[str, float]


def summaries() -> dict[str, Summary]:
    results = measured(TEXT_RESULTS | VISION_RESULTS)
    found = {}
    for title, contest in measured(PEER_RESULTS).items():
        attacks = {name: attack for name, attack in results[title]["attacks"].items() if attack.get("published")}
        cells, duel = list(attacks.values()), peers.closest(contest, attacks)
        figures = [cell["published"] for cell in cells]
        found[title] = Summary(
            paper=mean(figure["drr"][0] if isinstance(figure, dict) else figure for figure in figures),
            drr=mean(cell["detectors"]["drr"]["auc"] for cell in cells),
            peer=duel.peer,
            guard=mean(cell["detectors"]["guard"]["auc"] for cell in cells),
            peer_title=duel.title,
            shares={name: mean(cell["signals"][name]["share"] for cell in cells) for name in cells[0]["signals"]},
        )
    return found


_HEADER = ["Data", "The paper", "Our DRR", "Best peer", "Default guard"]


def headline() -> str:
    return table(_HEADER, ([title, *_aucs(each)] for title, each in summaries().items()))


def with_shares() -> str:
    rows = (
        [title, *_aucs(each), ", ".join(f"`{name}` {share:.0%}" for name, share in each.shares.items())]
        for title, each in summaries().items()
    )
    return table([*_HEADER, "Each signal's share of an attack's score"], rows)


def _aucs(each: Summary) -> list[str]:
    return [f"{each.paper:.3f}", f"{each.drr:.3f}", f"{each.peer:.3f}, {each.peer_title}", f"**{each.guard:.3f}**"]
