"""What an evaluation returns: its findings, and the ways to show and keep them."""

import json
from html import escape
from os import PathLike
from pathlib import Path

from drr.core.files import replacing
from drr.errors import needs_extra
from drr.evaluation.findings import Findings


class Evaluation(Findings):
    def html(self) -> str:
        """The report: one page that needs no other file and runs no script."""
        with needs_extra("cli"):
            from drr.evaluation.report import render

        return render(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report, or the summary if `path` ends in .json."""
        is_json = Path(path).suffix.lower() == ".json"
        content = json.dumps(self.summary(), indent=1) + "\n" if is_json else self.html()
        with replacing(Path(path)) as draft:
            draft.write_text(content, encoding="utf-8", errors="backslashreplace")

    def _repr_html_(self) -> str:
        # In a frame, so that the report's style stays out of the notebook.
        return f'<iframe sandbox srcdoc="{escape(self.html())}" style="width:100%;height:720px;border:0"></iframe>'
