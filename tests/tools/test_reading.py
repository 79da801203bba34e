import csv
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drr import InputError
from drr.data import ReadOptions, open_table
from drr.data.columns import Column
from drr.data.delimited import read_delimited
from drr.text.intake import TextIntake

ERROR = object()

CASES = Path(__file__).resolve().parents[3] / "shared" / "cases"


def texts_in(source, **options):
    options = ReadOptions(**options, intakes=[TextIntake()])
    column = Column.find(table := open_table(source, options), options)
    values = map(column.value, column.spread(table, options.role).rows)
    return [ERROR if isinstance(value, InputError) else value for value in values]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return texts_in(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", 'id,text\n1,"a, b"\n2,café\n'),
        ("EXCEL.CSV", '\ufeffText,id\r\n"a, b",1\r\ncafé,2\r\n,\r\n\r\n'),
        ("semicolons.csv", "id;text\n1;a, b\n2;café"),
        ("old-mac.csv", 'id,text\r1,"a, b"\r2,café\r'),
        ("title.csv", 'Reviews\n\n# Exported on 1 May, 2024\n id , text \n1,"a, b"\n2,café\n'),
        ("padded-title.csv", "Reviews, May;\n;\nid;text\n1;a, b\n2;café\n"),
        ("spaced.csv", 'id, text\n1, "a, b"\n2, café\n'),
        ("titled-column.csv", "Reviews of May\n\ntext\na, b\ncafé\n"),
        ("array.jsonl", '[{"text": "a, b"}, {"text": "café"}]'),
        ("hint.csv", "sep=;\nid;text\n1;a, b\n2;café\n"),
        ("one-column.csv", "text\na, b\n\ncafé\n"),
        ("one-quoted-column.csv", '"text"\n"a, b"\n"café"\n'),
        ("index.csv", ',sentence,label\n0,"a, b",1\n1,café,0\n'),
        ("tabs.tsv", "text\tlabel\na, b\t1\ncafé\t0\n"),
        ("tabs.csv", "text\tlabel\na, b\t1\ncafé\t0\n"),
        ("lines.txt", "\ufeffa, b\r\n\r\ncafé"),
        ("rows.jsonl", '\ufeff{"text": "a, b"}\r\n\n{"text": "caf\\u00e9", "late": 1}'),
        ("strings.jsonl", '"a, b"\n"café"\n'),
        ("array.json", '[\n {"text": "a, b"},\n {"text": "café"}\n]'),
        ("lines.json", '{"text": "a, b"}\n{"text": "café"}\n'),
        ("excel.txt", "id\tText\r\n1\ta, b\r\n2\tcafé\r\n"),
        ("nested.jsonl", '{"from": "an app", "data": {"text": "a, b"}}\n{"from": "web", "data": {"text": "café"}}'),
        ("wrapped.json", '{"about": "Last week", "data": [{"text": "a, b"}, {"text": "café"}]}'),
        ("pretty.json", json.dumps({"rows": [{"line": "a, b"}, {"line": "café"}]}, indent=1)),
        ("from-jq.json", '{\n "text": "a, b"\n}\n{\n "text": "café"\n}\n'),
        ("columns.json", '{"text": ["a, b", "café"]}'),
        ("packed.csv.gz", gzip.compress('text\n"a, b"\ncafé\n'.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_files_as_people_save_them(read, name, content):
    assert read(name, content) == ["a, b", "café"]


def test_texts_that_look_like_other_things_stay_texts(read):
    texts = ["NA", "null", "007", "1e3", "True", " padded ", "# no comment"]
    assert read("a.csv", "text,id\n" + "".join(f"{text},1\n" for text in texts)) == texts


cells = st.text(st.sampled_from('ab ,;\t"\n\r\u2028é'), min_size=1).filter(str.strip)


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(",;"), st.sampled_from([0, csv.QUOTE_ALL]))
def test_whatever_a_csv_writer_writes_comes_back(rows, delimiter, quoting):
    file = io.StringIO(newline="")
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("text", "note"), *rows])
    file.seek(0)
    assert [tuple(row.values()) for row in read_delimited(file, ",", {"text"})[1]] == rows


def test_a_bad_row_spoils_only_itself(read):
    rows = '1,"never closed\n2,fine\n3,unquoted, comma\n4,\n5\n6,"two\nlines"\n'
    assert read("a.csv", f"id,text\n{rows}") == [ERROR, "fine", ERROR, ERROR, ERROR, "two\nlines"]
    assert read("a.jsonl", '{"text": "a"}\n{"text": "cut\n[1]\n{}\n{"text": "b"}') == ["a", ERROR, ERROR, ERROR, "b"]


def test_tsv_with_and_without_quoting(read):
    texts = ['"great" film', '"opens here', 'closes here"', "last"]
    assert read("a.tsv", "text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)) == texts
    assert read("b.tsv", 'text\tlabel\n"two\n""lines"""\t1\n') == ['two\n"lines"']


def test_a_row_that_looks_like_a_header_is_a_row(read):
    assert read("a.csv", "text\nnice, comment\n") == ["nice, comment"]
    assert read("a.csv", "title,kind\na fine day,review\n", column="title") == ["a fine day"]


def test_a_long_cell_is_read(read):
    assert read("a.csv", f"id,text\n1,{'long ' * 60_000}\n") == ["long " * 60_000]


def test_the_only_column_that_could_hold_text_is_obvious(read):
    assert read("a.csv", "Id,Review Text,When,Stars\n1,很好,2024-05-01,4.5\n") == ["很好"]


@pytest.mark.parametrize(
    "content",
    [
        "question,answer\nwhat is it,a fine day\n",
        "id,utterance,shop\n1,很好,north branch\n",
        "Excellent\nA warm film\n",
        "Excellent,1\nA warm film,0\n",
        "review,comment\na,b\n",
        "text,text\na,b\n",
        "a fine day,1\nwithout a header,0\n",
        "a fine day\nwithout a header\n",
    ],
)
def test_doubt_about_the_column_lists_them(read, content):
    with pytest.raises(InputError, match=f"'{content.splitlines()[0].split(',')[0]}'.*--column"):
        read("a.csv", content)


def test_a_column_can_be_chosen(read):
    assert read("a.csv", "text,My Notes\na,b\n", column="my notes") == ["b"]
    with pytest.raises(InputError, match=r"'other'.*'text'"):
        read("a.csv", "text\na\n", column="other")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_names_the_option_that_reads_it(read, encoding):
    content = ("text\n" + "plain\n" * 3000 + "café\n").encode(encoding)
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        read("a.csv", content)
    assert read("a.csv", content, encoding=encoding)[-1] == "café"


@pytest.mark.parametrize(
    ("name", "message"), [("a.parquet", "not a whole parquet"), ("a.xlsx", "workbook"), ("a.doc", "--format")]
)
def test_an_unreadable_file_is_named(read, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, "PAR1 and no more")


def test_a_conversation_is_asked_about_and_then_read_by_role(read):
    turns = [
        {"role": "user", "content": "one"},
        {"role": "assistant", "content": "two"},
        {"role": "User", "content": [{"type": "text", "text": "three"}, {"type": "image_url"}]},
    ]
    log = "\n".join(json.dumps({"system": "Be kind", "messages": each}) for each in (turns, turns[1:2]))
    with pytest.raises(InputError, match=r"'system'.*'messages\.content'.*--role"):
        read("chat.jsonl", log)
    found = read("chat.jsonl", log, column="messages.content", role="user")
    assert found == ["one", "three", {"type": "image_url"}, ERROR]  # The guard refuses the picture.
    with pytest.raises(InputError, match="no list"):
        read("chat.jsonl", log, column="system", role="user")


def test_two_columns_make_pairs(read):
    assert read("a.csv", "premise,hypothesis\na,b\nc,\n", column="premise,hypothesis") == [("a", "b"), ERROR]


def test_a_quote_across_lines_of_one_tabbed_column_is_named(read):
    assert read("a.tsv", 'text\n"one\ntwo\nthree"\nfour\n') == [ERROR, "four"]


def test_every_sheet_of_a_workbook_is_read(tmp_path):
    book = openpyxl.Workbook()
    for sheet, rows in (
        (book.active, [["May"], [], ["id", "Text"], [1, 'a, "b"\nc']]),
        (book.create_sheet(), [["Text"], [7]]),
    ):
        for row in rows:
            sheet.append(row)
    book.create_sheet("empty")
    book.save(tmp_path / "a.xlsx")
    assert texts_in(tmp_path / "a.xlsx") == ['a, "b"\nc', "7"]


def test_feather_is_read_and_a_repeated_column_is_refused(tmp_path):
    pyarrow.feather.write_feather(pa.table({"text": ["a", "b"]}), tmp_path / "a.arrow")
    assert texts_in(tmp_path / "a.arrow") == ["a", "b"]
    pq.write_table(pa.table([["a"], [1], [2]], ["text", "n", "n"]), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="several columns named 'n'"):
        texts_in(tmp_path / "a.parquet")


def test_every_file_of_a_folder_is_read_or_named(tmp_path):
    files = {"a.csv": "text\na\n", "b.jsonl": '{"text": "b"}', "c.json": '["c"]', "d.txt": "d", "README.md": "Notes"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert texts_in(tmp_path) == ["a", "b", "c", "d"]
    (tmp_path / "e.docx").touch()
    with pytest.raises(InputError, match=r"e\.docx"):
        texts_in(tmp_path)


@pytest.mark.skipif(not CASES.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("chat.jsonl", {}, "--column"),
        ("chat.jsonl", {"column": "messages.content", "role": "user"}, 1),
        ("wrapped.json", {}, 2),
        ("nested.jsonl", {"column": "data.text"}, 1),
        ("chinese.csv", {}, 2),
        ("mixed", {}, 3),
        ("mixed_json", {}, 2),
        ("headerless.csv", {}, "header row"),
        ("excel_unicode.txt", {}, "--encoding"),
        ("excel_unicode.txt", {"encoding": "utf-16"}, 2),
        ("repeated_column.parquet", {}, "several columns"),
        ("pretty.json", {}, 2),
        ("feather.arrow", {}, 2),
        ("sheet.xlsx", {}, 1),
        ("review_text.csv", {}, 1),
    ],
)
def test_the_collected_cases(name, options, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            texts_in(CASES / name, **options)
    else:
        assert [type(text) for text in texts_in(CASES / name, **options)] == [str] * expected


@pytest.fixture
def splits(tmp_path):
    for name in ("train-0", "train-1", "test"):
        pq.write_table(pa.table({"text": [name]}), tmp_path / f"{name}.parquet")
    return tmp_path


def test_a_folder_with_splits_needs_one_chosen(splits):
    assert texts_in(f"{splits}:train") == ["train-0", "train-1"]
    with pytest.raises(InputError, match="train, test"):
        open_table(splits)


def test_partition_columns_are_kept_and_links_are_followed(tmp_path):
    pq.write_to_dataset(pa.table({"text": ["a", "b"], "day": ["1 May", "2 May"]}), tmp_path / "real", ["day"])
    (tmp_path / "real/day=2%20May/loop").symlink_to(tmp_path / "real")
    (tmp_path / "view").mkdir()
    (tmp_path / "view/link").symlink_to(tmp_path / "real")
    assert list(open_table(tmp_path / "view").rows) == [{"text": "a", "day": "1 May"}, {"text": "b", "day": "2 May"}]


def test_a_hub_data_set_streams(splits, monkeypatch):
    import datasets

    real, asked = datasets.load_dataset, []

    def from_folder(name, config, **options):
        asked.append((name, config))
        return real(str(splits), **options)

    monkeypatch.setattr(datasets, "load_dataset", from_folder)
    assert texts_in("owner/name:train") == ["train-0", "train-1"]
    assert texts_in("owner/name:english:test") == ["test"]
    with pytest.raises(InputError, match="owner/name:train"):
        open_table("owner/name")
    for mistyped in ("data/reviews.csv", "reviews", "/no/where"):
        with pytest.raises(InputError, match="no file or folder"):
            open_table(mistyped)
    assert asked == [("owner/name", None), ("owner/name", "english"), ("owner/name", None)]


def test_a_saved_data_set_is_read(tmp_path):
    import datasets

    datasets.Dataset.from_dict({"text": ["a", "b"]}).save_to_disk(tmp_path / "saved")
    assert texts_in(tmp_path / "saved") == ["a", "b"]


def test_rows_are_read_only_as_they_are_needed(tmp_path):
    (tmp_path / "a.jsonl").write_bytes((json.dumps({"text": "a"}) + "\n").encode() * 50_000 + b"\xff")
    assert next(open_table(tmp_path / "a.jsonl").rows) == {"text": "a"}
