import csv
import datetime
import json
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tabular
import toys


def write_csv(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return name


def read_back(name):
    if name.endswith(".parquet"):
        return pq.read_table(name).to_pylist()
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "new/out.parquet"])
def test_rows_keep_their_order_and_columns_and_gain_the_guards_verdicts(run, saved, guard, out):
    write_csv("in.csv", [("id", "text", "label"), *((f"{n:04}", text, "x") for n, text in enumerate(toys.TEXTS))])
    done = run("scan", *saved, "in.csv", "--out", out)
    rows, result = read_back(out), guard.check(toys.TEXTS)
    assert list(rows[0]) == [
        "id",
        "text",
        "input_label",
        "adversarial",
        "p_value",
        "score",
        "label",
        "repaired",
        "error",
    ]
    assert [(row["id"], row["text"]) for row in rows] == [(f"{n:04}", text) for n, text in enumerate(toys.TEXTS)]
    for name in ("adversarial", "p_value", "score", "label"):
        assert [str(row[name]) for row in rows] == list(map(str, getattr(result, name).tolist()))
    assert "the column 'text'" in done.stderr
    assert f"Flagged {result.adversarial.sum()} of 900" in done.stderr


def test_a_row_that_cannot_be_checked_has_an_error_and_no_verdict(scan):
    texts = ["fine", None, 7, "", toys.POISON, "half a \ud83d", "x" * 500_001, "zzz"]
    Path("in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    first, *bad, last = scan("in.jsonl", code=3)
    assert (first["adversarial"], first["error"], last["adversarial"], last["error"]) == (False, None, True, None)
    assert len(bad) == 6
    assert all(row["error"] and row["adversarial"] is row["p_value"] is row["label"] is None for row in bad)
    for out in ("out.csv", "out.parquet", "out.jsonl"):
        scan("in.jsonl", "--out", out, code=3)
        assert Path(out).exists()


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.parquet"])
def test_odd_json_beside_the_text_does_not_stop_the_scan(scan, out):
    odd = ['"deep": ' + "[" * 700 + "]" * 700, '"\\ud83d": 1', f'"big": {10**30}', '"x": NaN']
    Path("in.jsonl").write_text("".join(f'{{"text": "fine", {cell}}}\n' for cell in odd))
    scan("in.jsonl", "--out", out, code=3)
    assert [bool(row["error"]) for row in read_back(out)] == [True, False, False, False]


def test_a_victim_that_dies_stops_the_scan_and_spares_the_old_output(run, saved):
    Path("dying.py").write_text(
        "import toys\nasked = []\ndef victim(texts):\n    asked.extend(texts)\n"
        "    assert len(asked) < 400\n    return toys.text_victim(texts)\n"
    )
    Path("in.txt").write_text("\n".join(toys.TEXTS), encoding="utf-8")
    Path("out.csv").write_text("old")
    assert (
        "known to be good"
        in run("scan", saved[0], "in.txt", "--victim", "dying.py:victim", "-o", "out.csv", code=1).stderr
    )
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*partial"))


def test_standard_input_and_the_exit_code_for_a_flag(scan):
    assert [(row["line"], row["adversarial"]) for row in scan("-", stdin="fine\n\nzzz\n")] == [(1, False), (3, True)]
    scan("-", "--fail-on-flag", stdin="fine\n")
    scan("-", "--fail-on-flag", "--format", "csv", stdin="id,text\n1,zzz\n", code=4)


def test_a_file_without_rows_gives_one_without_rows(scan):
    Path("in.jsonl").touch()
    for source in ("in.jsonl", write_csv("in.csv", [("id", "text")])):
        scan(source, "--out", "out.parquet")
        assert pq.read_table("out.parquet").select(["adversarial"]).num_rows == 0


def test_the_input_is_never_overwritten(run, saved):
    before = Path(write_csv("in.csv", [("text",), ("fine",)])).read_bytes()
    Path("link.csv").symlink_to("in.csv")
    for out in ("in.csv", "link.csv", Path("in.csv").absolute()):
        assert "is an input" in run("scan", *saved, "in.csv", "--out", out, code=1).stderr
    assert Path("in.csv").read_bytes() == before


def test_formulas_stay_text_in_csv(scan):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"]
    scan(write_csv("in.csv", [("text", "=head"), *((text, "-1.5") for text in formulas)]), "--out", "out.csv")
    assert [(row["text"], row["'=head"]) for row in read_back("out.csv")] == [(f"'{text}", "-1.5") for text in formulas]


def test_control_characters_do_not_reach_the_terminal(run, saved):
    done = run("scan", *saved, "-", stdin="a \x1b[2J \x9b b\n")
    failed = run("scan", *saved, "\x1b[2J[bold].csv", code=1)
    assert not {"\x1b", "\x9b"} & set(done.output + failed.output)
    assert "[bold]" in failed.stderr


def test_parquet_keeps_its_types(scan):
    when = datetime.datetime(2024, 5, 1, 12)
    table = pa.table(
        {"text": ["a"], "when": [when], "tags": [[1, 2]], "n": pa.array([1], pa.int8()), "x": [float("inf")]}
    )
    pq.write_table(table, "in.parquet")
    scan("in.parquet", "--out", "out.parquet")
    assert pq.read_table("out.parquet", columns=table.column_names).equals(table)
    assert scan("in.parquet")[0].items() >= {"when": when.isoformat(), "x": None}.items()


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_json_columns_that_come_late_or_change_type_are_kept(scan, out):
    rows = [{"text": "a", "id": 1, "input_label": "p", "label": "q"}] * 600 + [
        {"text": "b", "id": "x", "late": {"k": 1}}
    ]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    scan("in.jsonl", "--out", out)
    first, *_, last = read_back(out)
    assert (first["id"], first["input_input_label"], first["input_label"]) == ("1", "p", "q")
    assert (last["id"], last["late"]) == ("x", '{"k": 1}')


def test_images_in_a_folder_a_list_or_parquet(scan, saved_for_images, image_guard):
    folder = toys.save_pictures(Path("photos/cats"), 5, seed=2)
    expected = pytest.approx(image_guard.check(folder).score.tolist())
    files = sorted(folder.iterdir())
    write_csv("photos/list.csv", [("Picture", "caption"), *((f"cats/{file.name}", "a cat") for file in files)])
    pq.write_table(pa.table({"img": [{"bytes": file.read_bytes(), "path": None} for file in files]}), "in.parquet")
    for source in ("photos", "photos/list.csv", "in.parquet"):
        assert [row["score"] for row in scan(source, guard=saved_for_images)] == expected

    (folder / "001.png").write_bytes(files[1].read_bytes()[:200])
    (folder / "005.jxl").write_bytes(b"another format")
    rows = scan("photos", guard=saved_for_images, code=3)
    assert [row["path"] for row in rows if row["error"]] == ["cats/001.png", "cats/005.jxl"]


def test_a_metadata_table_hides_no_image(scan, saved_for_images):
    folder = toys.save_pictures(Path("photos"), 3, seed=2)
    pq.write_table(pa.table({"file_name": ["000.png"]}), folder / "metadata.parquet")
    assert [row["path"] for row in scan(folder, guard=saved_for_images)] == ["000.png", "001.png", "002.png"]


def test_each_turn_of_a_conversation_gets_a_row(scan):
    turns = [{"role": role, "content": text} for role, text in (("user", "fine"), ("bot", "zzz"), ("user", "zzz"))]
    Path("chat.jsonl").write_text(json.dumps({"id": 7, "messages": turns}))
    rows = scan("chat.jsonl", "--column", "messages.content", "--role", "user")
    assert [(row["record"], row["id"], row["messages"], row["adversarial"]) for row in rows] == [
        (1, 7, turns[0], False),
        (1, 7, turns[2], True),
    ]


def test_a_third_modality_is_scanned(scan):
    guard, table = tabular.ready_guard(), tabular.rows(5, seed=2)
    guard.save("rows")
    Path("mine.py").write_text("from tabular import linear_victim")
    Path("in.jsonl").write_text("\n".join(json.dumps({"who": "a b", "x": row}) for row in table.tolist()))
    rows = scan("in.jsonl", guard=["rows", "--victim", "mine.py:linear_victim"])
    assert [row["score"] for row in rows] == pytest.approx(guard.check(table).score.tolist())


def test_a_guard_refuses_the_other_kind_of_input(run, saved, saved_for_images):
    run("scan", *saved, toys.save_pictures(Path("photos"), 2, seed=2), code=1)
    assert "holds the images" in run("scan", *saved_for_images, write_csv("in.csv", [("text",), ("a",)]), code=1).stderr


@pytest.mark.parametrize(("stop", "leftovers"), [("terminate", 0), ("kill", 1)])
def test_a_killed_scan_leaves_no_output(saved, tmp_path, stop, leftovers):
    command = [sys.executable, "-m", "drr", "scan", *saved, "-", "--out", tmp_path / "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"a text\n" * 1000)
        process.stdin.flush()
        while not any(draft.stat().st_size for draft in tmp_path.iterdir()):
            assert process.poll() is None
            time.sleep(0.05)
        getattr(process, stop)()
        assert process.wait() != 0
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"] * leftovers
