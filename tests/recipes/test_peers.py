import numpy as np
import pytest
import torch
import toys
from scipy.special import expit

from drr.guard import judge_of
from drr.signals import Margin
from drr.text import TextGuard
from drr.text.victims import TransformersVictim
from drr_lab.tables import peers as tables
from drr_lab.text.bench import READY_MADE_VICTIM
from drr_rivals.contest import Peer, Rows, contest
from drr_rivals.gradmask import gradmask


def guard_for(victim):
    of_each_class = [*toys.TEXTS[:40], "a good film", "a zxqv film", "a good zxqv"]
    return TextGuard(victim, [Margin()]).fit(of_each_class).calibrate(toys.TEXTS[40:80])


def lexicon(texts):
    return np.array([[0.0, 4 * text.count("good") - 4 * text.count("bad") - 1] for text in texts])


def holds(word):
    return lambda batch: [word in text for text in batch.items]


@pytest.fixture
def text_peers(shared_data, monkeypatch):
    pytest.importorskip("pytorch_ood")
    from drr_rivals import text

    monkeypatch.setattr("nltk.data.path", [str(shared_data / "attack_resources" / "nltk_data")])
    return text


def test_a_peer_is_tuned_on_development_rows_and_a_subset_is_compared_like_with_like():
    benign = toys.TEXTS[100:130]
    development = Rows(benign, {"swap": [f"{text} qqq" for text in benign]})
    test = Rows(benign, {"swap": [f"{text} zzz" for text in benign[:6]] + benign[6:]})
    settings = {"test": holds("zzz"), "development": holds("qqq")}
    peers = {"knn": Peer("toy", settings), "mlmd": Peer("toy", {"test": holds("zzz")}, most_rows=(12, 6))}
    detectors = contest(guard_for(toys.text_victim), peers, development, test, timed=4, with_wordnet=guard_for(lexicon))

    assert detectors["knn"]["setting"] == "development"
    assert detectors["knn"]["attacks"]["swap"]["auc"] == 0.5
    assert detectors["guard"]["attacks"]["swap"]["auc"] < 0.7
    subset = detectors["mlmd"]["guard_on_its_rows"]["swap"]
    assert (subset["benign"], subset["attacks"], subset["auc"]) == (12, 6, 1)
    assert tables.closest({"detectors": detectors}, ["swap"]).title == "KNN"


def test_a_peer_that_only_detects_change_is_shown_to_flag_harmless_noise():
    benign = toys.TEXTS[100:130]
    rows = Rows(benign, {"swap": [f"{text} zzz" for text in benign]}, noisy=[f"{text} zz" for text in benign])
    peers = {"change": Peer("toy", {"": holds("zz")}), "attack": Peer("toy", {"": holds("zzz")})}
    detectors = contest(guard_for(toys.text_victim), peers, rows, rows, timed=4)

    assert [detectors[name]["attacks"]["swap"]["auc"] for name in peers] == [1, 1]
    assert [detectors[name]["noisy_flagged"] for name in peers] == [1, 0]


def test_fgws_puts_back_the_common_synonym(text_peers):
    fgws = text_peers.FrequentSynonyms(["a good film", "a good plot", "a bad film"])
    assert fgws.rewrite("A Film, so estimable!", threshold=1) == "A Film, so good!"
    scores = fgws.score(1, judge_of(guard_for(lexicon)).detector.batch(["an estimable film", "a bad film"]))
    assert scores.tolist() == pytest.approx([expit(1) - expit(-3), 0])


def test_mlmd_counts_the_refills_that_change_the_label(text_peers):
    def dislikes_nonsense(texts):
        return np.array([[0.0, -3.0 if "zxqv" in text else 3.0] for text in texts])

    batch = judge_of(guard_for(dislikes_nonsense)).detector.batch(["a very zxqv film", "a very fine film today"])
    assert text_peers.MaskAndRefill(torch.device("cpu")).score(3, False, batch) == [0.25, 0]


def test_rde_measures_from_the_predicted_class(text_peers):
    labels = torch.arange(200) % 2
    known = torch.randn(200, 5, generator=torch.Generator().manual_seed(0)) + 8 * labels[:, None]
    distance = text_peers.robust_density(known, labels, "linear", 3)
    assert distance(known, labels).max() < distance(known, 1 - labels).min()


def test_gradmask_masks_the_word_that_the_label_rests_on():
    victim = TransformersVictim.from_pretrained(READY_MADE_VICTIM)
    batch = judge_of(guard_for(lexicon)).detector.batch(
        ["a great film , but pointless", "a warm , funny , lovely film"]
    )
    rests_on_one, rests_on_many = gradmask(victim, 3, batch)
    assert rests_on_one > 0.5 > 0.01 > rests_on_many
