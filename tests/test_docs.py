"""The examples in README.md and docs/ run.

On each page, the `python` blocks run in one namespace, and so do the `drr` lines of `bash` blocks, in order. A block
after `<!-- not run: WHY -->` is skipped, and `<!-- setup: CODE -->` runs unseen. Examples may use the files of `folder`
and the names of `namespace` below. Tiny victims stand in under the real ones' names, unless DRR_REAL_VICTIMS is set.
"""

import csv
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
import toys
from typer.testing import CliRunner

import drr
from drr.cli.app import app
from drr.core import parts
from drr.signals import Margin
from drr.text import TextGuard
from drr.vision import ImageGuard

ROOT = Path(__file__).resolve().parents[1]
TEXT_VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
IMAGE_VICTIM = "timm/resnet18.a1_in1k"
ROWS = {"train": toys.REVIEWS[:60], "held_out": toys.REVIEWS[60:170], "traffic": toys.REVIEWS[170:280]}
PHOTOS = {"train": 40, "held_out": 24, "new": 4}

PIECE = re.compile(
    r"<!-- setup:(?P<setup>.*?)-->"
    r"|(?P<skip><!-- not run: [^\n]+-->\s*)?^```(?P<language>\w*)\n(?P<code>.*?)^```",
    re.DOTALL | re.MULTILINE,
)


def steps(page):
    """(language, code) pairs. Python is padded, so that a traceback gives the page's line numbers."""
    for piece in PIECE.finditer(page):
        if piece["setup"]:
            yield "python", piece["setup"].strip()
        elif piece["language"] == "python" and not piece["skip"]:
            yield "python", "\n" * page.count("\n", 0, piece.start("code")) + piece["code"]
        elif piece["language"] in ("bash", "sh", "shell", "console") and not piece["skip"]:
            lines = (line.removeprefix("$ ") for line in piece["code"].replace("\\\n", " ").splitlines())
            yield from (("drr", line) for line in lines if line.startswith("drr "))


def run_page(page, name, namespace):
    for language, code in steps(page):
        if language == "python":
            exec(compile(code, name, "exec"), namespace)
            continue
        arguments = shlex.split(code, comments=True)[1:]
        # The server would never return, so only its options are checked.
        done = CliRunner().invoke(app, arguments + ["--help"] * (arguments[0] == "serve"), catch_exceptions=False)
        assert done.exit_code == 0, f"{code}\n{done.output}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("docs"))
        if not os.environ.get("DRR_REAL_VICTIMS"):
            # A folder goes before the hub's model of the same name.
            toys.save_text_classifier(TEXT_VICTIM)
            toys.save_timm_classifier(IMAGE_VICTIM)
        Path("SetFit/sst2").mkdir(parents=True)
        for (name, rows), split in zip(ROWS.items(), ("train", "validation", "test"), strict=True):
            with Path(f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([("text", "label"), *((row["text"], row["label"]) for row in rows)])
            shutil.copy(f"{name}.csv", f"SetFit/sst2/{split}.csv")
        shutil.copy(ROOT / "tests/tools/pwws.csv", ".")
        for seed, (name, count) in enumerate(PHOTOS.items()):
            toys.save_pictures(Path("photos", name), count, seed)
        TextGuard(TEXT_VICTIM, [Margin()]).fit(texts("train")).calibrate(texts("held_out")).save("my-guard")
        ImageGuard(IMAGE_VICTIM, embedding=None).fit("photos/train").calibrate("photos/held_out").save("my-image-guard")
    return folder


def texts(name):
    return [row["text"] for row in ROWS[name]]


@pytest.fixture
def namespace(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "page"))
    monkeypatch.setattr(parts, "_KINDS", dict(parts._KINDS))  # An example's class must not replace a test's.
    torch.manual_seed(0)
    pictures = [toys.pictures(count, seed) for seed, count in enumerate(PHOTOS.values())]
    return {
        "__name__": "example",
        "guard": drr.load("my-guard"),
        "model": torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(4), torch.nn.Flatten(), torch.nn.Linear(48, 10)),
        **dict(zip(("benign", "held_out", "texts"), map(texts, ROWS), strict=True)),
        **dict(zip(("benign_images", "held_out_images", "images"), pictures, strict=True)),
    }


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(steps(page.read_text(encoding="utf-8")))], ids=lambda page: page.name
)
def test_the_examples_run(page, namespace):
    run_page(page.read_text(encoding="utf-8"), str(page), namespace)


@pytest.mark.parametrize("block", ["```python\nassert False\n```", "```bash\ndrr serve --no-such-option\n```"])
def test_a_wrong_example_fails_unless_it_is_marked(block):
    with pytest.raises(AssertionError):
        run_page(f"Text.\n\n{block}\n", "page", {})
    run_page(f"<!-- not run: it is wrong -->\n{block}\n", "page", {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    prose = PIECE.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
