import streaming


def test_the_benchmark_scans_every_row_with_its_free_guard(tmp_path):
    scanned = streaming.scan(streaming.free_guard(tmp_path), 30, tmp_path / "in.jsonl", out := tmp_path / "out.csv")
    assert scanned["peak_mib"] > 100
    assert len(out.read_text().splitlines()) == 31
