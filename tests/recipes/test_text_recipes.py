import importlib.util
import json
import random
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drr.guard import judge_of
from drr.text.attacks import Attempt
from drr.text.victims import TransformersVictim
from drr_lab.sources import REPOSITORY
from drr_lab.text import attempts, data, experiment, forward, guards, measures, stored, victims
from drr_lab.text import bench as benches
from drr_lab.text.bench import SAMPLE_ATTACKS, Bench
from drr_lab.text.false_alarms import with_typo, written_naturally

needs_textattack = pytest.mark.skipif(not importlib.util.find_spec("textattack"), reason="needs the recipes extra")


def test_attempts_resume_after_a_crash_in_the_middle_of_a_line(tmp_path):
    path, rows, attacked = tmp_path / "attempts.jsonl", [("a", 0), ("b", 1), ("a", 0), ("ç\u2028", 0)], []

    def attack(missing):
        for text, label in missing:
            attacked.append(text)
            yield Attempt(text, text.upper(), label, "succeeded", 3)

    next(attempts.resume(path, {}, rows, attack))
    with path.open("a") as file:
        file.write('\n{"original": "b", "pert')
    resumed = list(attempts.resume(path, attempts.read(path), rows, attack))
    assert attacked == ["a", "b", "ç\u2028"]
    assert [(attempt.original, attempt.label) for attempt in resumed] == rows
    assert list(attempts.resume(path, attempts.read(path), rows, attack=None)) == resumed


def test_effort_leaves_out_texts_that_the_victim_got_wrong():
    won = Attempt("a good , good film", "a good , near flick", 1, "succeeded", 40)
    made = [won, Attempt("x", "y", 0, "failed", 900), Attempt("z", "z", 0, "skipped", 1)]
    expected = {"attempted": 2, "successes": 1, "success_rate": 0.5, "mean_queries": 40, "mean_words_changed": 2}
    assert measures.effort(made) == expected
    assert [won.perturbed[start:end] for start, end in measures.changed_spans(won)] == ["near", "flick"]


@given(st.lists(st.text("abz", min_size=3, max_size=6), min_size=1, max_size=5), st.integers(0, 999))
def test_a_typo_changes_one_word(words, seed):
    typed = with_typo(" ".join(words), random.Random(seed)).split()
    assert sum(before != after for before, after in zip(words, typed, strict=True)) == 1


def test_tokens_are_written_naturally():
    tokens = "i do n't like `` jaws '' ( really ) , it 's $ 5 wasted ... so long . go !"
    assert written_naturally(tokens) == "I don't like \"jaws\" (really), it's $5 wasted... so long. Go!"


def test_the_sample_holds_an_attempt_on_every_test_row():
    sample, stored = data.load("sample"), attempts.read(SAMPLE_ATTACKS)
    assert list(stored) == list(sample.test)
    assert len(measures.successes(list(stored.values()))) >= 100
    assert len({*sample.train.texts, *sample.calibration.texts, *sample.test.texts}) == 900


def test_sst2_is_split_as_published(sst2_folder):
    sst2 = data.load("sst2", str(sst2_folder))
    assert [len(rows) for rows in (sst2.train, sst2.calibration, sst2.dev, sst2.test)] == [6920, 872, 600, 1221]
    assert not set(sst2.dev.texts) & set(sst2.test.texts)


def test_the_recipe_starts_without_textattack():
    script = "import sys, text_sst2; assert not {'textattack', 'nltk', 'greenlet'} & sys.modules.keys()"
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:0] = ['.', 'recipes']; {script}"], check=True, cwd=REPOSITORY
    )


def write_splits(folder, sizes, **changed_columns):
    generator = random.Random(0)
    folder.mkdir()
    for split, size in sizes.items():
        rows = []
        for number in range(size):
            opinion = generator.choice([["bad", "dull"], ["good", "great"]][number % 2])
            text = f"{generator.choice(['a', 'one', 'this'])} {opinion} film of {generator.randrange(1000, 2000)}"
            rows.append(json.dumps({"text": text, "label": number % 2, **changed_columns}))
        (folder / f"{split}.jsonl").write_text("\n".join(rows))
    return str(folder)


@pytest.mark.parametrize(
    ("sizes", "columns", "message"),
    [
        ({"train": 4, "test": 4}, {}, "needs a 'validation' split"),
        ({"train": 4, "validation": 4, "test": 4}, {"label": -1}, "must be class indices"),
        ({"train": 4, "validation": 4, "test": 4}, {}, "has 4 rows"),
    ],
)
def test_unusable_data_stops_the_recipe_with_the_reason(tmp_path, sizes, columns, message):
    with pytest.raises(SystemExit, match=message):
        experiment.main("sst2", ["quick"], ["--data", write_splits(tmp_path / "data", sizes, **columns)])


@pytest.fixture
def toy(tmp_path, monkeypatch, shared_data):
    """Toy data, a tiny architecture to fine-tune on it, and the folder that holds the data."""
    from transformers import AutoTokenizer, BertConfig, BertModel

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(**sizes)).save_pretrained(tmp_path / "tiny")
    AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased").save_pretrained(tmp_path / "tiny")
    training = victims.Training(str(tmp_path / "tiny"), epochs=4, learning_rate=1e-2, rank=4, steps_per_epoch=30)
    monkeypatch.setitem(victims.PAPER_VICTIMS, "sst2", training)
    monkeypatch.setattr(victims, "ADAPTERS", tmp_path / "adapters")
    monkeypatch.setattr(stored, "FOLDER", tmp_path / "stored")
    monkeypatch.setattr(guards, "USE_STAND_IN", guards.SentenceEmbedding("sentence-transformers/all-MiniLM-L6-v2"))
    monkeypatch.setattr(guards, "BEST_ENCODER", guards.USE_STAND_IN)
    monkeypatch.setattr("nltk.data.path", [str(shared_data / "attack_resources" / "nltk_data")])
    monkeypatch.setenv("DRR_CACHE", str(tmp_path / "cache"))
    folder = write_splits(tmp_path / "data", {"train": 200, "validation": 60, "test": 660})
    victims.fine_tune(training, data.load("sst2", folder).train, victims.ADAPTERS / "sst2")
    return folder


@needs_textattack
def test_the_recipe_trains_attacks_scores_and_keeps_its_attacks(toy, tmp_path, monkeypatch, capsys):
    out, options = tmp_path / "result.json", ["--data", toy, "--attacks", "pwws", "--successes", "10"]
    experiment.main("sst2", ["cpu"], [*options, "--bfloat16", "--store", "--out", str(out)])
    report = json.loads(out.read_text())
    cell = report["attacks"]["pwws"]
    assert report["victim_accuracy"] == 1
    assert list(cell["detectors"]) == ["drr", "drr_best", "hvr", "hlr", "max_softmax", "guard"]
    assert (cell["detectors"]["guard"]["benign"], cell["detectors"]["guard"]["attacks"]) == (60, 10)
    assert cell["detectors"]["guard"]["auc"] > 0.9
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert "stands in for" in capsys.readouterr().out
    assert str(tmp_path) not in out.read_text()

    monkeypatch.setattr(benches, "attack", None)
    bench = Bench.open("sst2", toy)
    first, *others = measures.successes(bench.attempts("pwws", "test"))
    assert len(others) == 9

    harmless = Attempt(first.original, first.original, first.label, "succeeded", 5)
    attempts.append(bench.cache_file("pwws", "test"), harmless)
    assert first.original not in bench.adversarial("pwws", "test", 9)


@needs_textattack
@pytest.mark.parametrize("options", [[], ["--wordnet", "--searches", "pwws"]], ids=["default", "wordnet"])
def test_the_adaptive_recipe_counts_only_what_the_guard_lets_through(toy, tmp_path, monkeypatch, options):
    import adaptive_text

    monkeypatch.setattr(adaptive_text, "attack", attack := Mock(wraps=adaptive_text.attack))
    out, victim = tmp_path / "adaptive.json", str(victims.ADAPTERS / "sst2")
    adaptive_text.main(["--data", toy, "--victim", victim, "--texts", "3", "--out", str(out), *options])
    assert ("restoration" in judge_of(attack.call_args.kwargs["guard"]).calibration.signals) == ("--wordnet" in options)
    for cells in json.loads(out.read_text())["searches"].values():
        assert cells["unaware"]["successes"] < cells["unguarded"]["successes"]
        assert cells["unguarded"]["success_by_budget"]["2000"] == cells["unguarded"]["success_rate"]


def test_an_attack_counts_towards_the_budgets_that_it_fits_in():
    import adaptive_text

    made = [Attempt("a", "b", 0, "succeeded", queries) for queries in (50, 51, 600)] + [
        Attempt("a", "a", 0, "failed", 9)
    ]
    rates = adaptive_text.success_by_budget(made)["success_by_budget"]
    assert rates == {"50": 0.25, "100": 0.5, "200": 0.5, "500": 0.5, "1000": 0.75, "2000": 0.75}


def test_the_quicker_forward_passes_give_the_victims_labels(tmp_path):
    victim = TransformersVictim.from_pretrained(benches.READY_MADE_VICTIM)
    texts = data.load("sample").test.texts[:12]
    assert torch.allclose(forward.packed(victim)(texts), exact := victim(texts), atol=1e-3)
    assert torch.equal(forward.Draft(victim, victim)(texts[:4]).argmax(1), exact[:4].argmax(1))


def test_stored_attacks_come_back_whole_and_hold_no_sentence(tmp_path):
    made = [one for one in attempts.read(SAMPLE_ATTACKS).values() if one.outcome == "succeeded"]
    stored.write(path := tmp_path / "pwws.jsonl", made)
    assert list(stored.read(path, [("another text", 0), *((one.original, one.label) for one in made)]).values()) == made
    assert not any(one.original[:25] in path.read_text() for one in made)


def test_the_moderation_recipe_on_the_spam_filter(shared_data, tmp_path, monkeypatch):
    pytest.importorskip("decancer_py", reason="needs the recipes extra")
    import moderation

    subprocess.run([sys.executable, shared_data / "prepare.py", tmp_path, "sms_spam"], check=True, capture_output=True)
    options = [
        "--data",
        tmp_path,
        "--split",
        "dev",
        "--guards",
        "light",
        "--targets",
        "25",
        "--out",
        tmp_path / "r.json",
    ]
    monkeypatch.setattr(sys, "argv", ["moderation.py", "sms", *map(str, options)])
    moderation.main()
    report = json.loads((tmp_path / "r.json").read_text())
    ordinary, cells = report["false_alarms"]["all"], report["evasions"].values()
    assert ordinary["light"] < 0.02 * ordinary["texts"]
    missed = {
        name: sum(cell["texts"] - cell[name] for cell in cells) for name in ("light_repaired", "decancer", "disarm")
    }
    assert (
        missed["light_repaired"]
        < 0.1 * sum(cell["texts"] for cell in cells)
        < min(missed["decancer"], missed["disarm"])
    )
