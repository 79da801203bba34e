import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import toys

from drr.signals import Margin
from drr.text import TextGuard


@pytest.fixture(scope="session")
def guard():
    return TextGuard(toys.text_victim, [Margin()]).fit(toys.TEXTS[:200]).calibrate(toys.TEXTS[200:600])


@pytest.fixture(scope="session")
def image_guard():
    from drr.vision import ImageGuard

    return ImageGuard(toys.image_victim, [Margin()]).fit(toys.pictures(60, 0)).calibrate(toys.pictures(60, 1))


@pytest.fixture(scope="session")
def saved(guard, tmp_path_factory):
    """The arguments that name the text guard on the command line."""
    guard.save(folder := tmp_path_factory.mktemp("guard"))
    return [str(folder), "--victim", f"{toys.__file__}:text_victim"]


@pytest.fixture(scope="session")
def saved_for_images(image_guard, tmp_path_factory):
    image_guard.save(folder := tmp_path_factory.mktemp("guard"))
    return [str(folder), "--victim", f"{toys.__file__}:image_victim"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run `drr ...` in this process, in an empty folder. A traceback fails the test."""
    from typer.testing import CliRunner

    from drr.cli.app import app

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0, stdin=None):
        done = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    return invoke


@pytest.fixture
def scan(run, saved):
    """The rows that `drr scan` prints."""

    def rows(*arguments, guard=saved, **options):
        return [json.loads(line) for line in run("scan", *guard, *arguments, **options).stdout.splitlines()]

    return rows


class Store:
    """A real Redis or Valkey server, on a socket of its own."""

    def __init__(self, program, folder):
        self._socket = Path(folder, "store")
        self._command = [program, "--port", "0", "--unixsocket", self._socket, "--save", "", "--dir", folder]
        self.url = f"unix://{self._socket}"

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        while not self._socket.exists():
            assert self._process.poll() is None
            time.sleep(0.01)

    def stop(self):
        self._process.terminate()
        self._process.wait()


@pytest.fixture
def store():
    pytest.importorskip("redis")
    if not (program := shutil.which("valkey-server") or shutil.which("redis-server")):
        pytest.skip("needs valkey-server or redis-server")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        (running := Store(program, folder)).start()
        yield running
        running.stop()
