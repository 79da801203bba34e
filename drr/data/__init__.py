"""Reading the files that users hold, and writing verdicts beside their rows."""

from drr.errors import needs_extra

with needs_extra("cli"):
    from drr.data.attack_logs import read_attack_log
    from drr.data.sources import open_table
    from drr.data.table import ReadOptions, Table

__all__ = ["ReadOptions", "Table", "open_table", "read_attack_log"]
