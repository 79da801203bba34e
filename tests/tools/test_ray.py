"""On a real Ray cluster, which talks to loopback only."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import toys

# Ray reads these on import. The second keeps every node on 127.0.0.1, on Linux too.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
ray = pytest.importorskip("ray")

TEXTS = [f"{text} {copy}" for copy in range(5) for text in toys.TEXTS]


@pytest.fixture(scope="module")
def cluster():
    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before its settings were made."
    # The folder's path must be short enough for a socket.
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Without this file Ray asks the metadata services of three clouds where it is, even with usage stats off.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        patch.setenv("HOME", home)
        patch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
        started = ray.init(
            "local", num_cpus=3, num_gpus=0, include_dashboard=False, object_store_memory=200 << 20, _temp_dir=home
        )
        yield started.address_info["gcs_address"]
        ray.shutdown()


@pytest.fixture
def parquet(tmp_path):
    (folder := tmp_path / "rows").mkdir()
    table = pa.table(
        {"id": range(len(TEXTS) + 2), "Text": [None, *TEXTS, toys.POISON], "label": [9] * (len(TEXTS) + 2)}
    )
    for number, (start, end) in enumerate([(0, 2000), (2000, 2000), (2000, 2010), (2010, 3300), (3300, None)]):
        (part := folder / f"day={number // 3}").mkdir(exist_ok=True)
        pq.write_table(table[start:end], part / f"{number}.parquet", row_group_size=500)
    return folder


def test_the_command_writes_what_one_process_writes(cluster, run, saved, parquet):
    run("scan", *saved, parquet, "--out", "alone.parquet", code=3)
    command = [
        sys.executable,
        "-m",
        "drr",
        "scan",
        *saved,
        parquet,
        "-o",
        "ray.parquet",
        "--ray",
        cluster,
        "--workers",
        "2",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 3, done.stderr
    assert pq.read_table("ray.parquet").equals(pq.read_table("alone.parquet"))


def test_a_killed_worker_loses_no_row_and_each_worker_loads_once(cluster, saved, guard, parquet, tmp_path):
    from drr.distributed import check_dataset

    loads, killed, fatal = tmp_path / "loads", tmp_path / "killed", TEXTS[2500]

    def build_victim():
        with loads.open("a") as file:
            print(os.getpid(), file=file)

        def victim(texts):
            if fatal in texts and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return toys.text_victim(texts)

        return victim

    checked = check_dataset(ray.data.read_parquet(str(parquet)), saved[0], victim=build_victim, workers=1)
    checked.write_parquet(str(tmp_path / "out"))
    rows = pq.read_table(tmp_path / "out").sort_by("id").to_pydict()
    assert killed.exists()
    assert rows["id"] == list(range(len(TEXTS) + 2))
    assert rows["p_value"] == [None, *guard.check(TEXTS).p_value.tolist(), None]
    assert len(loads.read_text().split()) == len(set(loads.read_text().split())) == 2


def test_the_command_starts_no_cluster_and_reads_only_parquet(run, saved, parquet):
    assert "ray start" in run("scan", *saved, parquet, "--ray", "local", code=1).stderr
    assert "Parquet" in run("scan", *saved, "-", "--ray", "local", stdin="a\n", code=1).stderr
