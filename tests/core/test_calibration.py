import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from drr import CalibrationError
from drr.core.calibration import Calibration
from drr.core.fusion import Fusion, Tail
from drr.core.streams import hold_out
from drr.evaluation.metrics import auc, separation

tied_scores = st.integers(0, 4).map(float)
any_scores = st.floats(-1e3, 1e3, width=32)


def calibrated(scores, fpr, outcomes=None):
    return Calibration.of(scores, np.zeros(len(scores)) if outcomes is None else outcomes, fpr)


def p_values(calibration, scores, outcome=0):
    return calibration.p_values(np.array(scores), np.full(len(scores), outcome))


@given(st.lists(tied_scores, min_size=21) | st.lists(any_scores, min_size=21), st.floats(0.05, 0.5))
def test_the_false_alarm_rate_holds_exactly(pool, fpr):
    # Exchangeable scores make each one equally likely to be the new input, so this mean is the true rate.
    found = [p_values(calibrated(np.delete(pool, i), fpr), [pool[i]])[0] for i in range(len(pool))]
    assert np.mean(np.array(found) <= fpr) <= fpr


@given(st.lists(any_scores, min_size=30), st.lists(any_scores, min_size=30), st.floats(0.2, 0.5))
def test_the_rate_holds_exactly_within_each_class_that_has_enough_rows(first, second, fpr):
    scores, outcomes = np.array(first + second), np.repeat([0, 1], [len(first), len(second)])
    flagged = np.array(
        [
            p_values(calibrated(np.delete(scores, i), fpr, np.delete(outcomes, i)), [scores[i]], outcomes[i])[0] <= fpr
            for i in range(len(scores))
        ]
    )
    assert max(flagged[outcomes == 0].mean(), flagged[outcomes == 1].mean()) <= fpr


def test_a_rare_or_unseen_class_is_no_safe_target():
    calibration = calibrated(np.arange(203.0), 0.05, [0] * 200 + [1] * 3)
    assert p_values(calibration, [999.0], 1) <= 0.05
    assert p_values(calibration, [999.0], 2) <= 0.05
    assert p_values(calibration, [201.0], 1) > 0.05


def test_p_values_on_a_worked_case():
    calibration = calibrated([3.0, 1.0, 2.0, 2.0], 0.2)
    assert p_values(calibration, [0.0, 2.0, 2.0 + 1e-6, 2.5, 9.0]).tolist() == [1.0, 0.8, 0.8, 0.4, 0.2]


def test_too_few_rows_for_the_rate_are_refused():
    assert p_values(calibrated(np.arange(19.0), 0.05), [99.0]) == 0.05
    with pytest.raises(CalibrationError, match="at least 19"):
        calibrated(np.arange(18.0), 0.05)


@pytest.mark.parametrize("fpr", [0, 1, 5, -0.1, float("nan")])
def test_a_rate_is_a_probability(fpr):
    with pytest.raises(CalibrationError, match="between 0 and 1"):
        calibrated(np.arange(100.0), fpr)


@pytest.mark.parametrize("fpr", [0.05, 0.01, 0.001])
def test_a_decisive_signal_flags_alone_beside_heavy_tailed_ones(fpr):
    generator = torch.Generator().manual_seed(0)

    def usual(count):
        mild = {name: torch.randn(count, generator=generator).exp() for name in "abcd"}
        return mild | {"often": (torch.rand(count, generator=generator) < 0.2).float(), "never": torch.zeros(count)}

    fusion = Fusion.fit(usual(500), {}, {"often", "never"}, torch.zeros(500, dtype=torch.int64))
    calibration = calibrated(fusion(usual(5000), torch.zeros(5000)).numpy(), fpr)
    calm = {name: torch.zeros(2) for name in "abcd"}
    scores = fusion(calm | {"never": torch.tensor([1.0, 0.0]), "often": torch.tensor([0.0, 1.0])}, torch.zeros(2))
    assert (p_values(calibration, scores.numpy()) <= fpr).tolist() == [True, False]


@given(st.lists(tied_scores, min_size=5) | st.lists(any_scores, min_size=5))
def test_rarity_is_finite_and_keeps_the_order_of_any_signal(benign):
    rarity = Tail.fit(torch.tensor(benign))(torch.linspace(-2e3, 2e3, 4001))
    assert rarity.isfinite().all()
    assert (rarity.diff() > 0).all()


@pytest.mark.parametrize(("raised", "probability"), [(10, 0.01), (0, 0.0005)])
def test_a_flag_is_as_rare_as_it_was_among_benign_inputs(raised, probability):
    rarity = Tail.fit((torch.arange(1000) < raised).float())(torch.tensor([0.0, 1.0]))
    assert rarity.tolist() == pytest.approx([0, -np.log(probability)])


def test_fusion_sums_weighted_log_tail_probabilities():
    uniform = torch.linspace(0, 1, 2001)
    fusion = Fusion.fit({"a": uniform, "b": 100 * uniform}, {"b": 2.0}, (), torch.zeros(2001))
    fused = fusion({"a": torch.tensor([0.5]), "b": torch.tensor([90.0])}, torch.zeros(1))
    assert fused.item() == pytest.approx(-np.log(0.5) - 2 * np.log(0.1), abs=0.02)


@given(st.integers(0, 300), st.integers(1, 50))
def test_holding_out_loses_and_repeats_nothing(count, most):
    held = []
    streamed = list(hold_out(range(count), held, 0.25, most))
    assert sorted(streamed + held) == list(range(count))
    assert len(held) == min(most, count // 4)


def test_rows_are_held_out_from_the_whole_stream():
    held = []
    list(hold_out(range(10_000), held, 0.25, 500))
    assert np.histogram(held, bins=4, range=(0, 10_000))[0].min() > 90


@given(st.lists(tied_scores, min_size=1), st.lists(tied_scores, min_size=1))
def test_auc_agrees_with_scikit_learn(benign, attacks):
    expected = roc_auc_score([0] * len(benign) + [1] * len(attacks), benign + attacks)
    assert auc(benign, attacks) == pytest.approx(expected)


def test_separation_on_a_worked_case():
    measured = separation(np.arange(100), [50.5, 90.5, 95.5, 200])
    assert (measured.tpr_at_10_fpr, measured.tpr_at_5_fpr) == (0.75, 0.5)
    assert measured.auc_low < measured.auc == pytest.approx((51 + 91 + 96 + 100) / 400)
    assert measured.auc < measured.auc_high
