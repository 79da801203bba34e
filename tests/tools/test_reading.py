import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drr import InputError
from drr.data import ReadOptions, open_table
from drr.data.columns import Column
from drr.data.delimited import read_delimited

ERROR = object()


def texts_in(source, **options):
    table = open_table(source, ReadOptions(**options))
    values = map(Column.find(table, options.get("column"), "text").value, table.rows)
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
    assert [tuple(row.values()) for row in read_delimited(file, ",", None)[1]] == rows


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
    assert read("a.csv", "title,kind\na fine day,review\n") == ["a fine day"]


def test_a_long_cell_is_read(read):
    assert read("a.csv", f"id,text\n1,{'long ' * 60_000}\n") == ["long " * 60_000]


def test_the_only_column_of_prose_is_obvious(read):
    assert read("a.csv", "id,utterance,mood\n1,a fine day,good\n") == ["a fine day"]


@pytest.mark.parametrize(
    "content",
    [
        "question,answer\nwhat is it,a fine day\n",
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


@pytest.mark.parametrize(("name", "message"), [("a.parquet", "not a whole parquet"), ("a.xlsx", "--format")])
def test_an_unreadable_file_is_named(read, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, "PAR1 and no more")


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
