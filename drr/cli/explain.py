from pathlib import Path
from typing import Annotated

import typer

from drr.cli.opening import intakes_of, open_guard
from drr.cli.options import Folder, Victim
from drr.cli.terminal import printable
from drr.core.files import replacing
from drr.errors import InputError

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
    pairs: Annotated[bool, typer.Option("--pairs", help="Take the texts two at a time.")] = False,
    victim: Victim = None,
) -> None:
    """Say why the guard judges inputs as it does: which signals fired, and where."""
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html must end in .html, unlike {html}.")
    if pairs and len(inputs) % 2:
        raise typer.BadParameter("--pairs takes an even number of texts.")
    guard = open_guard(folder, victim)
    (intake,) = intakes_of(guard)
    values = [intake.from_cell(one, Path()) for one in inputs]
    explanations = guard.explain(list(zip(values[::2], values[1::2], strict=True)) if pairs else values)
    titles = [f"{name}\n" for name in inputs] if intake.file_suffixes else [""] * len(explanations)
    print(printable("\n\n".join(f"{title}{one}" for title, one in zip(titles, explanations, strict=True))))
    if html:
        with replacing(html) as draft:
            draft.write_text(_PAGE.format("<hr>".join(one._repr_html_() for one in explanations)), encoding="utf-8")
