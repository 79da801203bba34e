import copy
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from tabular import Columns, Rows, labelled_rows, linear_victim, ready_guard, row_guard, rows

import drr
from drr.autoencoder import Dense, Objective
from drr.evaluation.metrics import auc
from drr.guard import judge_of
from drr.signals import Margin, Reconstruction
from drr.training import Schedule


@pytest.fixture(scope="module")
def guard():
    return ready_guard()


def attacked(benign, labels):
    """Move only the columns that the victim reads, until it is as sure of the wrong class as usual."""
    changed = benign.copy()
    changed[:, ::4] = np.roll(benign[:, ::4], 1, axis=1)
    return changed[(linear_victim(benign).argmax(1) == labels)]


def test_a_scikit_learn_model_is_guarded_through_the_core_alone():
    table, labels = labelled_rows(500, seed=9)
    model = LogisticRegression().fit(table[:, ::4], labels)
    guard = ready_guard(lambda table: model.predict_proba(table[:, ::4]))
    table, labels = labelled_rows(2000, seed=2)
    benign, attacks = guard.check(table), guard.check(attacked(table, labels))
    assert 0.02 < benign.adversarial.mean() < 0.08
    assert auc(benign.score, attacks.score) > 0.9 > auc(benign.signals["margin"], attacks.signals["margin"]) + 0.3
    assert np.array_equal(benign.label, model.predict(table[:, ::4]))
    assert benign.confidence == pytest.approx(model.predict_proba(table[:, ::4]).max(1), abs=1e-5)


def test_the_papers_detector_alone_ranks_by_its_error_and_beats_a_plain_autoencoder():
    table, labels = labelled_rows(500, seed=2)
    separation = {}
    for method in ("drr", "hvr"):
        signal = Reconstruction(Columns(), Dense(32), Objective(method, latent=12), Schedule(200, learning_rate=0.01))
        guard = drr.Guard(Rows(linear_victim), [signal]).fit(rows(600, seed=0)).calibrate(rows(100, seed=1))
        benign, attacks = guard.check(table), guard.check(attacked(table, labels))
        assert np.array_equal(benign.score.argsort(), benign.signals["reconstruction"].argsort())
        separation[method] = auc(benign.score, attacks.score)
    assert separation["drr"] > max(0.9, separation["hvr"])


def test_a_verdict_is_repeatable_and_ignores_its_batch(guard):
    table = rows(300, seed=3)
    together = guard.check(table)
    assert np.array_equal(ready_guard().check(table).score, together.score)
    alone = drr.Result.join([guard.check([row]) for row in table])
    assert alone.score == pytest.approx(together.score, abs=1e-3)
    assert np.array_equal(alone.adversarial, together.adversarial)


@pytest.mark.parametrize("form", [softmax, log_softmax, lambda logits, axis: (logits + 7).tolist()])
@pytest.mark.parametrize("sharpness", [1, 500])
def test_logits_probabilities_and_their_logs_give_the_same_verdicts(form, sharpness):
    table = rows(200, seed=3)
    expected = ready_guard(lambda table: sharpness * linear_victim(table)).check(table)
    result = ready_guard(lambda table: form(sharpness * linear_victim(table), axis=1)).check(table)
    assert result.score == pytest.approx(expected.score, abs=1e-2)
    assert np.array_equal(result.adversarial, expected.adversarial)


@pytest.mark.parametrize("form", [lambda z: z, lambda z: z[:, None], expit])
def test_a_one_logit_head_is_a_two_class_victim(form):
    table = rows(200, seed=3)
    expected = ready_guard(lambda table: linear_victim(table)[:, :2]).check(table)
    result = ready_guard(lambda table: form(np.diff(linear_victim(table)[:, :2])[:, 0])).check(table)
    assert np.array_equal(result.label, expected.label)
    assert result.score == pytest.approx(expected.score, abs=1e-2)


def test_logits_that_look_like_probabilities_in_one_batch_stay_logits(guard):
    row = np.repeat([0.7, 0.2, 0.1], 4) / 3
    assert guard.check([row]).signals["margin"] == pytest.approx([-0.5])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda table: linear_victim(table).argmax(1).astype(float), "class labels"),
        (lambda table: 100 * softmax(linear_victim(table), 1), "Divide percentages"),
        (lambda table: 3 + table[:, 0].clip(-2, 2), "regression"),
        (lambda table: -np.sort(-softmax(linear_victim(table), 1)), "sorted top-k"),
        (lambda table: softmax(softmax(linear_victim(table), 1), 1), "softmax applied twice"),
        (lambda table: expit(linear_victim(table)), "multi_label=True"),
        (lambda table: linear_victim(table) + np.random.default_rng().normal(size=(len(table), 3)), "asked twice"),
        (lambda table: [{f"{row[0]:.0f}": 1.0} for row in table], "different classes"),
        (lambda table: linear_victim(table)[:1], "shape"),
        (lambda table: linear_victim(table) * np.nan, "NaN"),
        (lambda table: [{"label": "good"}] * len(table), "one row of class scores"),
    ],
)
def test_a_useless_answer_is_named(answer, message):
    with pytest.raises(drr.VictimError, match=message):
        row_guard(answer).fit(rows(50, seed=0))


def test_an_input_that_cannot_be_scored_is_never_benign(guard):
    row = rows(1, seed=0)
    row[0, 1] = np.nan  # A column that the victim does not read.
    with pytest.raises(drr.InputError, match="not finite"):
        guard.check(row)


def test_data_that_cannot_serve_is_refused():
    table, labels = labelled_rows(900, seed=0)
    with pytest.raises(drr.InputError, match="every class"):
        row_guard().fit(table[labels == 1])
    with pytest.raises(drr.CalibrationError, match="mostly duplicates"):
        ready_guard().calibrate(np.tile(rows(10, seed=5), (40, 1)))
    with pytest.warns(UserWarning, match="may lie anywhere"):
        ready_guard().calibrate(rows(40, seed=5))


def test_a_copy_and_a_worker_process_give_the_same_verdicts(guard):
    table = rows(20, seed=3)
    assert np.array_equal(copy.deepcopy(guard).check(table).score, guard.check(table).score)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert worker.submit(guard.check, table).result().score == pytest.approx(guard.check(table).score, abs=1e-4)


def test_a_guard_shows_only_its_documented_members(guard):
    public = {name for name in dir(guard) if not name.startswith("_")}
    assert public == {"audit", "calibrate", "check", "classes", "explain", "fit", "fpr", "save"}


def test_steps_out_of_order_are_explained():
    guard = row_guard()
    with pytest.raises(drr.NotReadyError, match="not fitted"):
        guard.calibrate(rows(50, seed=1))
    with pytest.raises(drr.InputError, match="at least 20"):
        guard.fit(rows(19, seed=0))
    guard.fit(rows(50, seed=0)).calibrate(rows(50, seed=1)).fit(rows(50, seed=2))
    with pytest.raises(drr.NotReadyError, match="neither the victim nor fit has seen"):
        guard.check(rows(1, seed=3))


def test_calibrating_on_the_rows_of_fit_is_refused_and_changes_nothing():
    guard, fitted = ready_guard(), rows(600, seed=0)
    before = judge_of(guard).calibration
    for reused in (fitted[:19], np.concatenate([fitted[:120], rows(80, seed=5)])):
        with pytest.raises(drr.CalibrationError, match="given to fit"):
            guard.calibrate(reused)
    assert judge_of(guard).calibration is before
    with pytest.warns(UserWarning, match="given to fit"):
        guard.calibrate(np.concatenate([fitted[:100], rows(300, seed=5)]))


def test_recalibrating_follows_new_traffic_without_changing_scores():
    guard, drifted = ready_guard(), rows(3000, seed=4) + np.random.default_rng(0).normal(0, 0.6, (3000, 12))
    before = guard.check(drifted[1000:])
    after = guard.calibrate(drifted[:1000]).check(drifted[1000:])
    assert np.array_equal(before.score, after.score)
    assert 0.03 < after.adversarial.mean() < 0.07 < before.adversarial.mean()


def test_a_users_signal_joins_the_fusion():
    class Size(drr.Signal):
        def score(self, batch):
            return {"size": [abs(row[1]) for row in batch.items]}

    guard = drr.Guard(Rows(linear_victim), [Margin(), Size()], weights={"margin": 0})
    guard.fit(iter(rows(100, seed=0))).calibrate(rows(100, seed=1))
    row = rows(1, seed=2)
    row[0, 1] = 50
    assert guard.check(row).adversarial.all()
    assert guard.explain(row)[0].fired == ["size"]


def test_an_empty_batch_has_an_empty_result(guard):
    result = guard.check([])
    assert len(result) == len(result.signals["margin"]) == 0
    with pytest.raises(TypeError, match=r"result\.adversarial"):
        bool(result)


def test_threads_get_the_verdicts_of_one_thread(guard):
    tables = [rows(40, seed) for seed in range(16)]
    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(guard.check, tables))
    assert all(np.array_equal(r.score, guard.check(t).score) for r, t in zip(threaded, tables, strict=True))


def test_fit_neither_needs_nor_disturbs_the_callers_torch_state(guard):
    state = torch.get_rng_state()
    with torch.inference_mode():
        fitted = ready_guard()
    assert torch.equal(torch.get_rng_state(), state)
    assert np.array_equal(fitted.check(rows(9, seed=2)).score, guard.check(rows(9, seed=2)).score)
