"""Everyday evasions of a filter, through the light guard. The default one adds only signals that are summed."""

import numpy as np
import pytest
from toys import POSTS, TEXTS, keyword_victim

import drr
from drr.text import TextGuard
from drr.text.tricks import TRICKS


def ready(victim=keyword_victim, texts=POSTS, fpr=0.01, **settings):
    return TextGuard(victim, light=True, **settings).fit(texts[:300]).calibrate(texts[300:700], fpr)


@pytest.fixture(scope="module", params=["rude", None])
def guard(request):
    return ready(harmful=request.param)


def test_an_audit_finds_every_trick_caught_and_repaired():
    found = ready(harmful="rude").audit(POSTS[700:], attempts=20, examples=1)
    assert {*TRICKS, "Dilution", "Past the window"} <= found.attacks.keys()
    for name in (*TRICKS, "Dilution", "Past the window"):
        assert found.attacks[name].fooled.share > 0.7, name
        assert found.attacks[name].repaired.share > (0.7 if name == "Misspellings" else 0.9), name
    assert found.false_alarms.share < 0.04
    assert "In plain form" in found.html()


def test_an_explanation_shows_the_plain_form_or_the_passage(guard):
    padding = " ".join(TEXTS[701:704])
    disguised, diluted, clean = guard.explain(["You ѕtup1d l o s e r", f"{padding} You id!ot. {padding}", "Thanks!"])
    assert (disguised.plain, disguised.passage, disguised.repaired) == ("You stupid loser", None, 1)
    assert diluted.adversarial
    assert "idiot" in diluted.passage in diluted.plain
    assert (clean.adversarial, clean.plain, clean.passage) == (False, None, None)


def test_a_harmless_text_in_fancy_letters_or_another_script_passes(guard):
    assert not guard.check(["𝓗𝓪𝓹𝓹𝔂 birthday, José! 🎉", "Спасибо большое", "soooo good lol"]).adversarial.any()


def test_the_work_is_linear_in_the_length():
    asked = []
    guard = ready(lambda texts: asked.extend(texts) or keyword_victim(texts), harmful="rude")
    for count in (20, 800):
        asked.clear()
        result = guard.check(text := " ".join([*TEXTS[:count], "You idiot."]))
        assert (result.adversarial[0], result.label[0], result.repaired[0]) == (True, 0, 1)
        assert sum(map(len, asked)) < 5 * len(text)


def test_a_victim_that_gives_labels_only_is_guarded():
    with pytest.warns(UserWarning, match="labels only"):
        guard = ready(lambda texts: [max(row, key=row.get) for row in keyword_victim(texts)], harmful="rude")
    assert guard.check(["you i d i o t", "you hero"]).repaired.tolist() == [1, 0]


def test_either_side_of_a_pair_is_read(tmp_path):
    def victim(pairs):
        return keyword_victim([second for _, second in pairs])

    guard = ready(victim, [("What did you think?", post) for post in POSTS], harmful="rude")
    guard.save(tmp_path)
    result = drr.load(tmp_path, victim).check([("Well?", "you 1diot"), {"text": "Well?", "text_pair": "fine"}])
    assert np.array_equal(result.adversarial, [True, False])
    with pytest.raises(drr.InputError, match="not a pair"):
        guard.check(["one text"])


def test_a_slip_that_is_no_word_counts_for_more_than_slang_or_a_tag(guard):
    texts = [f"You are a {word}" for word in ("loseur", "looser", "#totalloser")]
    verdicts = guard.explain(texts)
    assert all("loser" in verdict.plain for verdict in verdicts)
    no_word, *ordinary = guard.check(texts).signals["spelling"]
    assert all(0 < value < no_word - 3 for value in ordinary)
