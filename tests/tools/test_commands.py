import json
from functools import partial
from pathlib import Path

import pytest
import toys

import drr
from drr.guard import judge_of
from drr.signals import Margin

VICTIM = f"{toys.__file__}:text_victim"


@pytest.fixture(autouse=True)
def files(run, monkeypatch):
    """The default signals have tests of their own, and are slow to fit."""
    monkeypatch.setattr("drr.text.TextGuard", partial(drr.text.TextGuard, signals=[Margin()]))
    for name, texts in {"a": toys.TEXTS[:200], "b": toys.TEXTS[200:600], "c": toys.TEXTS[600:]}.items():
        Path(f"{name}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in [*texts, None]))


def test_fit_gives_the_guard_that_python_gives(run, guard):
    done = run("fit", "a.jsonl", "--victim", VICTIM, "--calibration", "b.jsonl", "--out", "guard")
    assert "Left out 1 unreadable rows of a.jsonl. The first is row 201" in done.stderr
    assert (drr.load("guard", toys.text_victim).check(toys.TEXTS).p_value == guard.check(toys.TEXTS).p_value).all()
    assert "--victim" in run("scan", "guard", "c.jsonl", code=1).stderr


def test_a_victim_in_a_folder_is_found_again(run, scan):
    victim = toys.save_text_classifier("victim")
    run("fit", "a.jsonl", "--victim", victim, "--calibration", "b.jsonl", "-o", "guard", "--max-rows", 99, "--fpr", 0.1)
    calibration = judge_of(drr.load("guard")).calibration
    assert calibration.fpr == 0.1
    assert len(calibration.scores) in (98, 99)  # The sample may hold the empty row.
    assert {row["label"] for row in scan("c.jsonl", guard=["guard"], code=3)} == {0, 1, None}


def test_fit_on_images(run):
    folders = [toys.save_pictures(Path(str(seed)), 60, seed) for seed in (0, 1)]
    (folders[0] / "broken.png").write_text("no picture")
    toys.pictures(1, 5)[0].resize((9, 9)).save(folders[0] / "00.png")
    run(
        "fit",
        folders[0],
        "--victim",
        f"{toys.__file__}:image_victim",
        "--calibration",
        folders[1],
        "--out",
        "guard",
        "--embedder",
        "none",
    )
    assert judge_of(drr.load("guard", toys.image_victim)).modality.shape == (3, 32, 32)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--calibration", "a.jsonl"], "other inputs"),
        (["--calibration", "./a.jsonl"], "given to fit"),
        (["--calibration", "none.csv"], "no file"),
        (["--fpr", "0.001"], "too few"),
        (["--fpr", "5"], "between 0 and 1"),
        (["--out", "c.jsonl"], "is a file"),
        (["--victim", f"{toys.__file__}:nothing"], "defines no"),
    ],
)
def test_a_mistake_in_fit_gets_a_sentence(run, change, message):
    done = run("fit", "a.jsonl", "--victim", VICTIM, "--calibration", "b.jsonl", "--out", "guard", *change, code=1)
    assert message in done.stderr
    assert not Path("guard").exists()


def test_calibrate_moves_the_threshold_and_nothing_else(run, saved, guard):
    run("calibrate", *saved, "c.jsonl", "--fpr", 0.2, "--out", "copy")
    run("calibrate", "copy", *saved[1:], "c.jsonl")
    result = drr.load("copy", toys.text_victim).check(toys.TEXTS[600:])
    assert (result.score == guard.check(toys.TEXTS[600:]).score).all()
    assert result.adversarial.mean() == pytest.approx(0.2, abs=0.01)
    assert judge_of(drr.load(saved[0], toys.text_victim)).calibration.fpr == 0.05


def test_one_file_is_split_and_a_harmful_class_is_named_audited_and_repaired(run, scan, monkeypatch):
    monkeypatch.setattr("drr.text.TextGuard", drr.text.guard.TextGuard)
    Path("posts.txt").write_text("\n".join(toys.POSTS[:700]), encoding="utf-8")
    Path("new.txt").write_text("\n".join(toys.POSTS[700:]), encoding="utf-8")
    guard = ["guard", "--victim", f"{toys.__file__}:keyword_victim"]
    run("fit", "posts.txt", *guard[1:], "--hold-out", 0.6, "--harmful", "Rude", "--light", "--out", "guard")
    (row,) = scan("-", guard=guard, stdin="what an 1d10t")
    assert (row["label_name"], row["adversarial"], row["repaired"], row["repaired_name"]) == ("fine", True, 1, "rude")
    assert "repaired to 1 (rude)" in run("explain", *guard, "what an 1d10t").stdout
    done = run("audit", *guard, "new.txt", "--attempts", 10, "-o", "audit.html")
    assert "Spaced letters: fooled 100.0% (10 of 10), caught 100.0%" in done.stdout
    assert "Repaired" in Path("audit.html").read_text(encoding="utf-8")
    run("fit", "posts.txt", *guard[1:], "--out", "guard", code=2)


def test_explain(run, saved):
    done = run("explain", *saved, "fine", "<b>zzz</b>", "--html", "why.html")
    assert done.stdout.index("Not flagged") < done.stdout.index("Adversarial")
    assert "Adversarial" in (page := Path("why.html").read_text(encoding="utf-8"))
    assert "<b>zzz" not in page


def test_evaluate(run, saved):
    Path("mine.txt").write_text("".join(f"zzz {text}\n" for text in toys.TEXTS[:30]), encoding="utf-8")
    done = run("evaluate", *saved, "--benign", "c.jsonl", "--attacks", "mine.txt", "-o", "r.html", "-o", "r.json")
    summary = json.loads(Path("r.json").read_text())
    assert (summary["attacks"]["mine"]["auc"], summary["false_alarms"]["total"]) == (1, 300)
    assert "mine: caught 100.0% (30 of 30)" in done.stdout
    assert "Left out 1 unreadable" in Path("r.html").read_text(encoding="utf-8")
    run("evaluate", *saved, "--attacks", "mine.txt", code=2)


def test_a_log_brings_its_own_benign_inputs(run, saved):
    assert "of 38), calibrated" in run("evaluate", *saved, "--attacks", Path(__file__).with_name("pwws.csv")).stdout


@pytest.mark.parametrize("command", ["fit", "calibrate", "scan", "explain", "audit", "evaluate", "serve"])
def test_help_and_wrong_usage(run, command):
    assert command in run("--help").stdout
    assert "--victim" in run(command, "-h").stdout
    run(command, code=2)
