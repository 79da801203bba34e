"""Rewrite the tables and plots of the README and the docs from results/*.json."""

import re
from collections.abc import Callable

import compare_modalities

from drr_lab.sources import REPOSITORY
from drr_lab.tables import cost, detection, evasion, moderation, overview, peers

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
FIGURES = REPOSITORY / "docs" / "figures"
_MODULES = {each.__name__.split(".")[-1]: each for each in (cost, detection, evasion, moderation, overview, peers)}
_MARKED = re.compile(r"(?<=<!-- table: )(\w+)\.(\w+) -->\n.*?(?=<!-- end -->)", re.DOTALL)


def with_current_tables(page: str) -> str:
    """Fill in what stands between `<!-- table: MODULE.FUNCTION -->` and `<!-- end -->`."""

    def filled(mark: re.Match[str]) -> str:
        make: Callable[[], str] = getattr(_MODULES[mark[1]], mark[2])
        return f"{mark[1]}.{mark[2]} -->\n{make()}\n"

    return _MARKED.sub(filled, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
    compare_modalities.plot(FIGURES / "modalities.png")
    peers.plot_cost(FIGURES / "cost.png")
