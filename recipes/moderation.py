"""Everyday evasions of a toxicity model, a spam filter and a German one, with `harmful` set and fpr=0.01."""

import argparse
from itertools import chain
from pathlib import Path

from drr_lab import reporting
from drr_lab.moderation import evasions
from drr_lab.moderation.experiment import Contest
from drr_lab.moderation.filters import FILTERS
from drr_lab.text.command import count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", choices=FILTERS, nargs="?", default="tweets")
    parser.add_argument(
        "--data", type=Path, help="a folder with offensive/, sms_spam/ and germeval/ (default: the hub)"
    )
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="dev has none of the held-out tricks")
    parser.add_argument("--targets", type=count, default=60, help="blocked texts to try each trick on (default: 60)")
    parser.add_argument("--guards", nargs="+", choices=["guard", "light"], default=["guard", "light"])
    parser.add_argument("--hatecheck", type=Path, help="HateCheck's test_suite_cases.csv")
    parser.add_argument("--hatemoji", type=Path, help="HatemojiBuild's test.csv")
    parser.add_argument("--out", type=Path, help="the JSON file to write (default: under runs/)")
    options = parser.parse_args()

    contest = Contest(FILTERS[options.filter](options.data), options.split, options.guards)
    found = chain(
        evasions.made(contest.targets(options.targets), contest.traffic, with_held_out=options.split == "test"),
        evasions.hatecheck(options.hatecheck, contest.traffic) if options.hatecheck else (),
        evasions.hatemoji(options.hatemoji, contest.traffic) if options.hatemoji else (),
    )
    report = contest.describe() | {"false_alarms": contest.false_alarms()}
    report["evasions"] = {evasion.name: contest.score(evasion) for evasion in found}
    reporting.write_json(out := options.out or Path("runs", f"moderation_{options.filter}.json"), report)

    cells = {f"Ordinary: {kind}": cell for kind, cell in report["false_alarms"].items()} | report["evasions"]
    names = [name for name in report["false_alarms"]["all"] if name != "texts" and not name.endswith("_repaired")]
    rows = (
        [title, str(cell["texts"]), *(f"{cell[name] / cell['texts']:.1%}" if cell["texts"] else "" for name in names)]
        for title, cell in cells.items()
    )
    header = ["", "Texts", *(name.replace("_", " ") for name in names)]
    reporting.print_table(f"{report['victim']}: flagged, of the texts that pass", header, rows)
    print(f"Wrote {out}")


if __name__ == "__main__":
    main()
