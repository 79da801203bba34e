import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from tabular import Rows, linear_victim, ready_guard, row_guard, rows
from toys import keyword_victim, text_victim

import drr
from drr.core import parts
from drr.guard import judge_of

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def guard():
    return ready_guard()


@pytest.fixture
def folder(guard, tmp_path):
    guard.save(tmp_path / "guard")
    return tmp_path / "guard"


def tensor_file(folder):
    (path,) = folder.glob("*.safetensors")
    return path


def edit_manifest(folder, **changes):
    manifest = folder / "guard.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


def test_a_loaded_guard_gives_the_same_results_and_remembers_fit(guard, folder):
    loaded, table = drr.load(folder, linear_victim), rows(100, seed=2)
    assert np.array_equal(loaded.check(table).score, guard.check(table).score)
    assert np.array_equal(loaded.check(table).p_value, guard.check(table).p_value)
    with pytest.raises(drr.CalibrationError, match="given to fit"):
        loaded.calibrate(rows(600, seed=0))


@pytest.mark.parametrize(
    ("name", "victim"),
    [
        ("format-1-rows", linear_victim),
        ("format-1-text", text_victim),
        ("format-2-text", keyword_victim),
        ("format-2-text-surprise", text_victim),
    ],
)
def test_a_guard_saved_by_a_release_still_opens(name, victim):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    result = drr.load(FIXTURES / name, victim).check(expected["inputs"])
    assert result.score == pytest.approx(expected["score"], abs=1e-2)
    assert result.adversarial.tolist() == expected["adversarial"]


def test_a_guard_may_be_saved_before_it_is_calibrated(tmp_path):
    row_guard().fit(rows(50, seed=0)).save(tmp_path)
    with pytest.raises(drr.NotReadyError, match="not calibrated"):
        drr.load(tmp_path, linear_victim).check(rows(1, seed=2))


def test_no_input_is_stored(folder):
    stored = tensor_file(folder).read_bytes()
    for row in rows(600, seed=0):
        assert row[:2].tobytes() not in stored
        assert row[:2].astype("float32").tobytes() not in stored


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "guard.json").unlink(), "not a saved guard"),
        (lambda folder: (folder / "guard.json").write_text('{"format_'), "damaged"),
        (lambda folder: (folder / "guard.json").write_text("[]"), "damaged"),
        (lambda folder: tensor_file(folder).unlink(), "damaged"),
        (lambda folder: tensor_file(folder).write_bytes(tensor_file(folder).read_bytes()[:-1] + b"?"), "damaged"),
        (lambda folder: edit_manifest(folder, fpr=0.5), "edited"),
        (lambda folder: edit_manifest(folder, format_version=99), "newer format"),
    ],
)
def test_a_folder_that_is_not_as_saved_is_refused(folder, damage, message):
    damage(folder)
    with pytest.raises(drr.LoadError, match=message):
        drr.load(folder, linear_victim)


@pytest.mark.parametrize("other", [lambda t: 1.1 * linear_victim(t), lambda t: t[:, 1::4], lambda t: t])
def test_another_victim_is_refused(folder, other):
    with pytest.raises(drr.LoadError, match="not the victim"):
        drr.load(folder, other)


def test_a_victim_without_a_name_must_be_passed(folder):
    with pytest.raises(drr.LoadError, match="victim="):
        drr.load(folder)


def test_a_failed_save_leaves_the_earlier_guard_and_a_good_one_only_replaces_it(guard, folder, monkeypatch):
    (folder / "notes.txt").write_text("mine")
    newer, table = ready_guard().calibrate(rows(99, seed=7), fpr=0.2), rows(50, seed=2)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", lambda *_: (_ for _ in ()).throw(OSError("disk full")))
        with pytest.raises(OSError, match="disk full"):
            newer.save(folder)
    assert np.array_equal(drr.load(folder, linear_victim).check(table).p_value, guard.check(table).p_value)
    newer.save(folder)
    assert judge_of(drr.load(folder, linear_victim)).calibration.fpr == 0.2
    assert {path.name for path in folder.iterdir()} == {
        "guard.json",
        ".guard.lock",
        "notes.txt",
        tensor_file(folder).name,
    }


def test_writers_and_readers_at_once_never_see_a_broken_guard(guard, folder):
    others = [guard, ready_guard().calibrate(rows(400, seed=7), fpr=0.2), guard]

    def work(turn):
        return others[turn % 3].save(folder) if turn % 2 else drr.load(folder, linear_victim).fpr

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(150))) <= {None, 0.05, 0.2}
    assert drr.load(folder, linear_victim).fpr in (0.05, 0.2)


def test_saving_again_keeps_permissions_and_clears_stale_drafts(folder):
    for path in (folder / "guard.json", tensor_file(folder)):
        path.chmod(0o640)
    (stale := folder / ".guard.json.0123abcd.partial").touch()
    ready_guard().calibrate(rows(400, seed=7)).save(folder)
    assert {path.stat().st_mode & 0o777 for path in (folder / "guard.json", tensor_file(folder))} == {0o640}
    assert not stale.exists()


def test_a_migrated_guard_can_be_saved_again(tmp_path):
    old, table = drr.load(FIXTURES / "format-1-rows", linear_victim), rows(50, seed=2)
    old.save(tmp_path)
    assert np.array_equal(drr.load(tmp_path, linear_victim).check(table).p_value, old.check(table).p_value)


@dataclass
class Column(drr.Signal):
    index: int

    def score(self, batch):
        return {"column": [row[self.index] for row in batch.items]}


def saved_with(signal, folder):
    guard = drr.Guard(Rows(linear_victim), [signal]).fit(rows(50, seed=0)).calibrate(rows(50, seed=1))
    guard.save(folder)


def test_a_users_signal_is_saved_by_name_and_settings(tmp_path, monkeypatch):
    saved_with(Column(5), tmp_path)
    table = rows(3, seed=2)
    assert np.array_equal(drr.load(tmp_path, linear_victim).check(table).signals["column"], table[:, 5])
    monkeypatch.delitem(parts._KINDS, "Column")
    with pytest.raises(drr.LoadError, match="'Column', which is not defined"):
        drr.load(tmp_path, linear_victim)


def test_a_signal_that_has_changed_since_saving_is_refused(tmp_path, monkeypatch):
    saved_with(Column(5), tmp_path)
    monkeypatch.setattr(Column, "score", lambda self, batch: {"column": [row[0] + 3 for row in batch.items]})
    with pytest.raises(drr.LoadError, match="measures differently"):
        drr.load(tmp_path, linear_victim)


def test_a_signal_whose_settings_would_be_lost_is_not_saved(tmp_path):
    class Undeclared(drr.Signal):
        def __init__(self, index):
            self.index = index

        score = Column.score

    with pytest.raises(TypeError, match="dataclass"):
        saved_with(Undeclared(5), tmp_path)
    assert not list(tmp_path.iterdir())
