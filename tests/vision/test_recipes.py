"""The image recipes from end to end, on scikit-learn's digits with the least training that tells anything."""

import json
import runpy
import sys
from dataclasses import replace

import pytest
import torch

from drr.training import Schedule

pytest.importorskip("foolbox")

from lab.sources import REPOSITORY
from lab.vision import settings
from lab.vision.bench import Bench


@pytest.fixture(scope="module", autouse=True)
def small(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRR_CACHE", str(tmp_path_factory.mktemp("cache")))
        profile = replace(settings.PROFILES["quick"], schedule=Schedule(10, 16), negatives=50, successes=10)
        patch.setitem(settings.PROFILES, "quick", profile)
        patch.setitem(settings.DATA_SETS, "sample", replace(settings.DATA_SETS["sample"], narrow=0.25, epochs=(4, 4)))
        yield


@pytest.fixture
def run(tmp_path, monkeypatch):
    def result_of(recipe, *options):
        monkeypatch.setattr(sys, "argv", [recipe, "--data", "sample", "--out", str(tmp_path), *options])
        runpy.run_path(str(REPOSITORY / "recipes" / recipe), run_name="__main__")
        (path,) = tmp_path.glob("*.json")
        return json.loads(path.read_text())

    return result_of


def test_rows_are_disjoint_and_positives_are_successes():
    bench = Bench("sample", "quick")
    splits = [bench.training()[0] / 255, *(bench.rows(split)[0] for split in ("calibration", "development", "test"))]
    assert len(torch.cat(splits).unique(dim=0)) == sum(map(len, splits))
    attacked = bench.attacked("fgsm-linf")
    assert len(attacked.rows) >= 10
    assert bench.correct("test")[attacked.rows].all()
    assert (bench.logits(attacked.images).argmax(1) != bench.rows("test")[1][attacked.rows]).all()


def test_table_one(run, tmp_path):
    result = run("vision.py")
    assert result["victim"]["accuracy"] > 0.9
    assert result["mean_auc"]["guard"] > max(0.9, result["mean_auc"]["max_softmax"])
    assert len(result["attacks"]) == 11
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_table_two(run):
    methods = run("ablation.py")["methods"]
    assert list(methods) == ["crr0", "crr1", "crr2", "drr"]
    assert all(cell["auc_low"] <= cell["auc"] <= cell["auc_high"] for cell in methods.values())


def test_adaptive_attacks(run):
    result = run("adaptive.py", "--images", "4", "--steps", "10")
    assert result["evasion"]["guard"]["unbounded"]["unguarded"] == 1
    assert result["weighted"]["drr"][0]["accuracy"] <= result["weighted"]["drr"][-1]["accuracy"]
