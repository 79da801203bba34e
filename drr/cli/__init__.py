"""The `drr` command."""

import io
import sys

from drr.errors import needs_extra


def main() -> None:
    try:
        with needs_extra("cli"):
            from drr.cli.app import app
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error} The extras 'text' and 'vision' each include it.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show every text.
    app(prog_name="drr")
