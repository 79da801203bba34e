import publish
import pytest
import reproduce

from drr_lab.sources import REPOSITORY, RESULTS


@pytest.mark.parametrize("page", publish.PAGES, ids=lambda page: page.name)
def test_the_docs_show_the_committed_results(page):
    text = page.read_text(encoding="utf-8")
    assert text == publish.with_current_tables(text), "Run python recipes/publish.py"


def test_a_stale_table_is_rewritten():
    page = publish.with_current_tables("Before\n<!-- table: overview.headline -->\n| stale |\n<!-- end -->\nAfter")
    assert "stale" not in page
    assert page.startswith("Before\n<!-- table: overview.headline -->\n| Data |")
    assert page.endswith("|\n<!-- end -->\nAfter")


def test_every_committed_result_has_a_command():
    commands = dict(reproduce.commands(reproduce.parser().parse_args([])))
    assert {path.stem for path in RESULTS.glob("*.json")} <= commands.keys()
    assert all((REPOSITORY / script).is_file() for script, *_ in commands.values())


def test_reproducing_passes_over_what_is_done_and_names_what_failed(tmp_path, monkeypatch):
    (tmp_path / "vision_mnist.json").touch()
    ran = []
    monkeypatch.setattr("subprocess.call", lambda words: ran.append(words[3]) or words[3] == "svhn")
    with pytest.raises(SystemExit, match=r"Not measured: vision_svhn\."):
        reproduce.main(reproduce.parser().parse_args(["vision", "--out", str(tmp_path)]))
    assert ran == ["svhn", "cifar10", "cifar100"]
