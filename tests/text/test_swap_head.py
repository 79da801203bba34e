import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from drr.evaluation.metrics import auc
from drr.text import Surprise, TextGuard, swap_head
from drr_lab.text import attempts, data
from drr_lab.text.bench import SAMPLE_ATTACKS


def by_length(texts):
    return [[len(text) % 7, 3.5] for text in texts]


def test_the_sums_of_two_batches_give_the_ridge_regression_on_all_rows():
    states = torch.randn(300, 5, generator=torch.Generator().manual_seed(0)).double() + 2
    planted = (states[:, 0] > 2.5).double()
    table = torch.column_stack([states, torch.ones(300), planted])
    head = swap_head.solve(sum(part.T @ part for part in table.split(200)))
    expected = Ridge(1000 * float(states.var(0, correction=0).mean())).fit(states, planted)
    assert head.tolist() == pytest.approx([*expected.coef_, expected.intercept_])


def test_planted_swaps_teach_it_those_of_a_thesaurus():
    guard = TextGuard(by_length, [Surprise(int8=True, swaps=True)]).fit(data.load("sample").train.texts)
    won = [each for each in attempts.read(SAMPLE_ATTACKS).values() if each.outcome == "succeeded"][:60]
    guard.calibrate(originals := [each.original for each in won])
    assert auc(*(guard.check(texts).signals["swaps"] for texts in (originals, [each.perturbed for each in won]))) > 0.65


def test_texts_with_no_word_to_swap_give_a_head_that_suspects_nothing():
    reader = Surprise(int8=True).reader(torch.device("cpu"))
    for texts in (["", "?"], ["1 2 3", "a b", "X" * 500]):
        assert np.array_equal(swap_head.solve(swap_head.moments(texts, reader)), np.zeros(reader.width + 1))
