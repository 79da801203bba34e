import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from tabular import Columns, Rows, labelled_rows, linear_victim, ready_guard, rows

import drr
from drr.core.decision import Exclusive, Harmful, Independent
from drr.signals import Disagreement, Margin

DECISIONS = [Exclusive(), Independent(), Harmful(Exclusive(), (1, 2)), Harmful(Independent(), (0, 3))]
NAMES = ["ham", "Abuse", "spam"]


def ready(victim, **settings):
    guard = drr.Guard(Rows(victim), [Margin(), Disagreement(Columns())], **settings)
    return guard.fit(rows(400, seed=0)).calibrate(rows(3000, seed=1))


@given(st.sampled_from(DECISIONS), st.integers(0, 1000))
def test_a_lead_is_negative_exactly_when_the_answer_differs(decision, seed):
    first, second = torch.randn(2, 50, 4, generator=torch.Generator().manual_seed(seed))
    label = decision.label(first)
    assert (decision.margin(first) > 0).all()
    assert torch.equal(decision.lead(second, label) < 0, decision.differ(decision.label(second), label))
    assert decision.differ(decision.overturned(first, decision.rivals(first, 1)[:, 0]), label).sum() > 0


def test_only_what_is_let_through_is_flagged_and_the_rate_is_of_those():
    guard = ready(linear_victim, classes=NAMES, harmful=["abuse", 2])
    result = guard.check(rows(9000, seed=2))
    assert guard.classes == NAMES
    assert not result.adversarial[result.label > 0].any()
    assert 0.035 < result.adversarial[result.label == 0].mean() < 0.065
    with pytest.raises(drr.VictimError, match="ham, Abuse, spam"):
        ready(linear_victim, classes=NAMES, harmful="toxic")


def test_each_class_gets_its_own_share_of_false_alarms():
    result = ready(lambda table: linear_victim(table) * [4, 1, 1]).check(rows(9000, seed=2))
    assert all(0.03 < result.adversarial[result.label == label].mean() < 0.07 for label in range(3))


@pytest.mark.parametrize("form", [lambda logits: logits, expit])
def test_independent_labels_are_rows_of_bools(form, tmp_path):
    def victim(table):
        return form(linear_victim(table) - 3)

    guard, table = ready(victim, multi_label=True), rows(500, seed=2)
    result = guard.check(table)
    assert np.array_equal(result.label, linear_victim(table) > 3)
    assert np.array_equal(result.repaired[~result.adversarial], result.label[~result.adversarial])
    assert guard.check([]).label.shape == (0, 3)
    guard.save(tmp_path)
    assert np.array_equal(drr.load(tmp_path, victim).check(table).repaired, result.repaired)


@pytest.mark.parametrize(
    "form",
    [
        lambda scores: dict(zip(NAMES, scores, strict=True)),
        lambda scores: sorted(
            ({"label": n, "score": s} for n, s in zip(NAMES, scores, strict=True)), key=lambda e: -e["score"]
        ),
    ],
    ids=["dicts", "ranked lists"],
)
def test_named_answers_are_in_alphabetical_order(form):
    guard, table = ready(lambda table: list(map(form, softmax(linear_victim(table), 1)))), rows(100, seed=2)
    assert guard.classes == ["Abuse", "ham", "spam"]
    assert [guard.classes[one] for one in guard.check(table).label] == [
        NAMES[i] for i in linear_victim(table).argmax(1)
    ]


def test_a_victim_that_gives_labels_only_gets_the_signals_that_need_no_scores():
    with pytest.warns(UserWarning, match="labels only"):
        guard = ready_guard(lambda table: [NAMES[label] for label in linear_victim(table).argmax(1)])
    table, labels = labelled_rows(300, seed=2)
    table[:, ::4] = np.roll(table[:, ::4], 1, axis=1)
    result = guard.check(table)
    assert "margin" not in result.signals
    assert (
        np.mean([guard.classes[one] == NAMES[truth] for one, truth in zip(result.repaired, labels, strict=True)]) > 0.7
    )
