import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import drr
from drr.errors import needs_extra

PACKAGE = Path(drr.__file__).parent
ADAPTERS = {"text", "vision"}


def adapters_imported_by(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {name.split(".")[1] for name in names if name.startswith("drr.")} & ADAPTERS


def test_only_the_command_line_imports_an_adapter_from_outside():
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0]
        assert adapters_imported_by(path) <= (ADAPTERS if home == "cli" else {home}), path


def test_nothing_outside_an_adapter_asks_which_modality_it_has():
    asking = re.compile(r"noun\s*(==|!=|in |not in )")
    assert [path for path in PACKAGE.rglob("*.py") if asking.search(path.read_text(encoding="utf-8"))] == []


def test_importing_drr_loads_nothing_heavy_but_torch():
    script = "import sys, drr; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, cwd=PACKAGE.parent, text=True
    )
    heavy = {"tensorflow", "textattack", "transformers", "sklearn", "pandas", "matplotlib", "drr.text", "drr.vision"}
    assert not heavy & set(loaded.stdout.split())


def test_a_missing_library_names_its_extra():
    with pytest.raises(ModuleNotFoundError, match=r"drr-guard\[use\]"), needs_extra("use"):
        __import__("a_library_that_is_not_installed")
