import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded_salts(monkeypatch):
    monkeypatch.setattr("drr.monitoring.monitor.token_bytes", random.Random(0).randbytes)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the benchmark data in ../shared")
    return SHARED_DATA


@pytest.fixture(scope="session")
def sst2_folder(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    subprocess.run([sys.executable, shared_data / "prepare.py", folder, "sst2"], check=True, capture_output=True)
    return folder / "sst2"
