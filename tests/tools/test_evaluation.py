import csv
import re
from pathlib import Path

import numpy as np
import pytest
import tabular
import toys
from sklearn.metrics import roc_auc_score

import drr
from drr.data import read_attack_log

BENIGN = toys.TEXTS[600:]
ATTACKS = [f"zzz {text}" for text in toys.TEXTS[:40]] + [f"<script>{text}</script>" for text in toys.TEXTS[:20]]
# TextAttack 0.3.11 wrote this while attacking DistilBERT on the model-written sample sentences.
REAL_LOG = Path(__file__).with_name("pwws.csv")


def write_log(path, rows):
    names = ["original_text", "perturbed_text", "perturbed_output", "ground_truth_output", "result_type"]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([names, *rows])
    return path


@pytest.fixture(scope="module")
def evaluation(guard):
    return drr.evaluate(guard, iter(BENIGN), {"<i>$mine$</i>": iter(ATTACKS)})


def test_the_figures_follow_from_check(guard, evaluation):
    benign, attacks = guard.check(BENIGN), guard.check(ATTACKS)
    (outcome,) = evaluation.attacks.values()
    expected = roc_auc_score([0] * len(benign) + [1] * len(attacks), [*benign.score, *attacks.score])
    assert outcome.separation.auc == pytest.approx(expected)
    assert outcome.max_softmax_auc == pytest.approx(expected)  # The guard's one signal is the margin.
    assert outcome.caught.flagged == attacks.adversarial.sum() >= 40
    assert ((benign.score > np.array(evaluation.thresholds)[benign.label]) == benign.adversarial).all()
    assert evaluation.false_alarms_by_class["1"].flagged == benign.adversarial[benign.label == 1].sum()
    words = np.array([len(text.split()) for text in BENIGN])
    for name, rate in evaluation.false_alarms_by_length.items():
        bounds = list(map(int, re.findall(r"\d+", name)))
        flags = benign.adversarial[(words >= bounds[0]) & (words <= bounds[-1])]
        assert (rate.flagged, rate.total) == (flags.sum(), len(flags))
    assert sum(rate.total for rate in evaluation.false_alarms_by_length.values()) == 300
    assert not evaluation.notes


def test_the_report_stands_alone_and_shows_text_as_text(evaluation):
    page = evaluation.html()
    assert all(part in page for part in ("ROC", "Score distributions", "By length", "By predicted class", ": missed"))
    assert "&lt;i&gt;$mine$" in page
    assert "<script" not in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_misleading_benign_inputs_are_noted(guard):
    assert "given to fit" in drr.evaluate(guard, toys.TEXTS[:200], ATTACKS, examples=0).notes[0]
    assert "Calibrate on inputs like these" in drr.evaluate(guard, BENIGN[:50] + ATTACKS, ATTACKS, examples=0).notes[-1]


def test_nothing_to_measure_is_an_error(guard):
    for benign, attacks in (([], ATTACKS), (BENIGN, [])):
        with pytest.raises(drr.InputError, match="There are no"):
            drr.evaluate(guard, benign, attacks)


def test_false_alarms_are_measured_without_attacks(guard):
    found = drr.evaluate(guard, BENIGN)
    assert (found.attacks, found.false_alarms.flagged) == ({}, guard.check(BENIGN).adversarial.sum())
    assert "By length" in found.html()


def test_true_labels_leave_out_what_does_not_fool_the_victim(guard):
    wrong = guard.check(ATTACKS).label != 1
    (outcome,) = drr.evaluate(guard, BENIGN, ATTACKS, labels=[1] * len(ATTACKS), examples=0).attacks.values()
    assert (outcome.fooled.flagged, outcome.fooled.total, outcome.caught.total) == (wrong.sum(), 60, wrong.sum())
    assert drr.evaluate(guard, BENIGN, ATTACKS, labels=guard.check(ATTACKS).label).resisted == {"attacks": 60}
    with pytest.raises(drr.InputError, match="60 inputs, but 2 labels"):
        drr.evaluate(guard, BENIGN, ATTACKS, labels=[0, 1])


def test_a_files_name_is_not_taken_for_a_text(guard):
    with pytest.raises(drr.InputError, match="list of texts"):
        drr.evaluate(guard, "benign.csv", ATTACKS)


def test_images_and_other_modalities(image_guard):
    grey = [picture.convert("L") for picture in toys.pictures(10, 3)]
    found = drr.evaluate(image_guard, toys.pictures(40, 2), grey, examples=1)
    assert found.attacks["attacks"].caught.share == 1
    assert "data:image/png" in found.html()
    assert "By length" not in drr.evaluate(tabular.ready_guard(), tabular.rows(50, 5), tabular.rows(9, 6) * 3).html()


def test_a_real_textattack_log():
    log = read_attack_log(REAL_LOG)
    assert set(log.outcomes) == {"successful", "failed", "skipped"}
    assert len(log.texts) == log.outcomes["successful"]
    assert set(log.true_labels) == {0, 1}
    assert set(log.originals[:-2]) <= set(toys.TEXTS)
    assert log.originals[-2] == 'See [[Main Page]] and [[cast]]: a "lovely" film,\nreally.'
    assert not any("[[" in text for text in log.texts if "[[Main Page]]" not in text)


@pytest.mark.parametrize(
    ("marked", "plain"),
    [
        (("a [[good]] film", "a [[sound]] film"), ("a good film", "a sound film")),
        (("[[wiki]] is [[[good]]].", "[[wiki]] is [[[fine]]]."), ("[[wiki]] is [good].", "[[wiki]] is [fine].")),
        (("[[a]] [[good]] film", "[[a]] [[go]] [[od]] film"), ("[[a]] good film", "[[a]] go od film")),
        (("[[good]] [[bad]]", "[[bad]] [[good]]"), ("good bad", "bad good")),
        (("a <font color = red>b</font>", "a <font color = green>c</font>"), ("a b", "a c")),
    ],
)
def test_marks_go_and_a_texts_own_brackets_stay(tmp_path, marked, plain):
    log = read_attack_log(write_log(tmp_path / "log.csv", [(*marked, 0.0, 1.0, "Successful")]))
    assert (*log.originals, *log.texts, *log.true_labels) == (*plain, 1)


def test_only_what_fools_this_victim_counts(guard, tmp_path):
    label = int(guard.check(["zzz"]).label[0])
    fooled, unfooled = ("[[a]]", "[[zzz]]", float(label), 1.0 - label), ("[[a]]", "[[zzz]]", 1.0 - label, float(label))
    rows = [(*fooled, outcome) for outcome in ("Successful", "Maximized", "Failed", "Skipped")]
    found = drr.evaluate(guard, BENIGN, write_log(tmp_path / "log.csv", [*rows, (*unfooled, "Successful")]))
    assert found.attacks["log"].caught.total == 2
    assert found.attacks["log"].fooled.total == 3


def test_a_log_of_pairs(tmp_path):
    before, after = (f"[[[[Premise]]]]: a man<SPLIT>[[[[Hypothesis]]]]: he [[{word}]]" for word in ("sits", "rests"))
    log = read_attack_log(write_log(tmp_path / "log.csv", [(before, after, 0, 1, "Successful")]))
    assert (log.originals, log.texts) == ([("a man", "he sits")], [("a man", "he rests")])


def test_a_log_that_cannot_be_used_says_why(tmp_path):
    with pytest.raises(drr.InputError, match="result_type"):
        read_attack_log(write_log(tmp_path / "log.csv", [("a", "b", 0, 1, "")]))
