from pathlib import Path
from typing import Annotated

import typer

from drr.cli.opening import open_guard
from drr.cli.options import Folder, Victim
from drr.cli.terminal import printable
from drr.errors import InputError
from drr.files import replacing

_PAGE = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><title>Explanations</title>'
    '<body style="font:15px/1.5 system-ui,sans-serif;max-width:50rem;margin:2rem auto">{}</body></html>\n'
)


def explain(
    folder: Folder,
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Texts, or image files for an image guard.")],
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page, which shows an image's heat map.")
    ] = None,
    victim: Victim = None,
) -> None:
    """Say why the guard judges inputs as it does: which signals fired, and where."""
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html must end in .html, unlike {html}.")
    guard = open_guard(folder, victim)
    explanations = guard.explain(inputs)
    titles = [f"{name}\n" if guard.modality.noun == "image" else "" for name in inputs]
    print(printable("\n\n".join(f"{title}{one}" for title, one in zip(titles, explanations, strict=True))))
    if html:
        with replacing(html) as draft:
            draft.write_text(_PAGE.format("<hr>".join(one._repr_html_() for one in explanations)), encoding="utf-8")
