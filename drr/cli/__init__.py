"""The `drr` command."""

import sys

from drr.errors import needs_extra


def main() -> None:
    try:
        with needs_extra("cli"):
            from drr.cli.app import app
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error} The extras 'text' and 'vision' each include it.")
    app(prog_name="drr")
