"""Every request here goes over a real socket on loopback."""

import base64
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import tabular
import toys
from PIL import Image

from drr import Monitor
from drr.signals import Margin
from drr.text import TextGuard

httpx = pytest.importorskip("httpx")
serving = pytest.importorskip("drr.serving")


@contextmanager
def served(guard, show_scores=False, caller_header=None, **limits):
    app = serving.create_app(
        guard, show_scores=show_scores, limits=serving.Limits(**limits), caller_header=caller_header
    )
    server = serving.connections.server(app)
    with serving.connections.listen("127.0.0.1", 0) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def check(client, inputs):
    return client.post("/check", json={"inputs": inputs})


def metric(client, name):
    return float(re.search(rf"^{re.escape(name)} (.*)", client.get("/metrics").text, re.MULTILINE)[1])


def encoded(image, form="PNG"):
    image.save(file := io.BytesIO(), form)
    return base64.b64encode(file.getvalue()).decode()


class SteeredVictim:
    """Can be held up or broken."""

    def __init__(self):
        self.open, self.entered, self.broken = threading.Event(), threading.Event(), False
        self.open.set()
        self.guard = TextGuard(self, [Margin()]).fit(toys.TEXTS[:100]).calibrate(toys.TEXTS[100:200])

    def __call__(self, texts):
        self.entered.set()
        assert self.open.wait(60)
        assert not self.broken
        return toys.text_victim(texts)

    @contextmanager
    def holding(self, client, texts):
        """Inside, a request for each text waits behind one that the victim is working on."""
        self.open.clear()
        self.entered.clear()
        with ThreadPoolExecutor(len(texts) + 1) as pool:
            try:
                pool.submit(check, client, "first")
                assert self.entered.wait(60)
                answers = [pool.submit(check, client, text) for text in texts]
                while metric(client, "drr_queued_inputs") <= len(texts):
                    assert not any(answer.done() for answer in answers)
                    time.sleep(0.01)
                yield answers
            finally:
                self.open.set()


def test_the_command_serves_labels_and_verdicts_only_on_loopback(saved, guard):
    command = [sys.executable, "-m", "drr", "serve", *saved, "--port", "0", "--max-inputs", "3"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", next(line for line in process.stderr if "Serving" in line))
            with httpx.Client(base_url=address[0], timeout=60, trust_env=False) as client:
                labels = guard.check(["fine", "zzz"]).label.tolist()
                results = [{"label": one, "adversarial": bool(n), "repaired": one} for n, one in enumerate(labels)]
                assert check(client, ["fine", "zzz"]).json() == {"results": results}
                assert check(client, ["a"] * 4).status_code == 413
                assert client.get("/health").json() == {"status": "ok"}
                operation = client.get("/openapi.json").json()["paths"]["/check"]["post"]
                assert "inputs" in operation["requestBody"]["content"]["application/json"]["schema"]["properties"]
        finally:
            process.terminate()


def test_a_taken_port_gets_a_sentence(run, saved):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in run("serve", *saved, "--port", taken.getsockname()[1], code=1).stderr


def test_sixteen_clients_each_get_their_own_answers(guard):
    requests = [toys.TEXTS[start : start + start % 4] for start in range(400)]
    with served(guard, show_scores=True) as client, ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda texts: check(client, texts).json()["results"], requests))
    for texts, results in zip(requests, answers, strict=True):
        assert [result["score"] for result in results] == pytest.approx(guard.check(texts).score.tolist())


def test_waiting_requests_share_a_batch_and_a_bad_one_fails_alone():
    victim = SteeredVictim()
    with served(victim.guard) as client:
        with victim.holding(client, ["fine", toys.POISON, "zzz"]) as answers:
            pass
        fine, bad, flagged = (answer.result() for answer in answers)
        assert (metric(client, "drr_batch_size_count"), metric(client, "drr_batch_size_sum")) == (2, 4)
    assert [answer.json()["results"][0]["adversarial"] for answer in (fine, flagged)] == [False, True]
    assert bad.status_code == 422
    assert "secret" not in bad.text


@pytest.mark.parametrize("limit", [{"queue": 3}, {"queue_bytes": 55}])
def test_overload_is_refused_at_once_and_passes(limit):
    victim = SteeredVictim()
    with served(victim.guard, **limit) as client:
        with victim.holding(client, ["a", "b"]) as answers:
            refused = check(client, "c")
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert client.get("/health").status_code == 200
        assert [answer.result().status_code for answer in answers] == [200, 200]
        assert check(client, "c").status_code == 200
        assert metric(client, 'drr_requests_total{status="503"}') == 1


def test_health_follows_the_victim():
    victim = SteeredVictim()
    with served(victim.guard) as client:
        victim.broken = True
        assert (check(client, "a").status_code, client.get("/health").status_code) == (503, 503)
        victim.broken = False
        assert client.get("/health").status_code == 200


class SlowVictim:
    """Takes a while over long texts, and counts them."""

    def __init__(self):
        self.long_texts = 0
        self.guard = TextGuard(self, [Margin()]).fit(toys.TEXTS[:100]).calibrate(toys.TEXTS[100:200])

    def __call__(self, texts):
        self.long_texts += (count := sum(len(text) > 1000 for text in texts))
        time.sleep(0.02 * count)
        return toys.text_victim(texts)

    def wait_until_busy(self):
        while not self.long_texts:
            time.sleep(0.01)


LARGEST = [f"{number:4} " + "word " * 389 for number in range(256)]


def test_a_short_request_passes_the_largest_one_and_both_get_their_own_answers():
    victim = SlowVictim()
    with served(victim.guard) as client, ThreadPoolExecutor(1) as pool:
        large = pool.submit(check, client, LARGEST)
        victim.wait_until_busy()
        assert check(client, "zzz").json()["results"][0]["adversarial"]
        assert victim.long_texts < len(LARGEST)
        assert [one["label"] for one in large.result().json()["results"]] == toys.text_victim(LARGEST).argmax(
            1
        ).tolist()


def test_the_work_of_a_client_that_has_left_is_dropped():
    victim, body = SlowVictim(), json.dumps({"inputs": LARGEST}).encode()
    with served(victim.guard) as client:
        with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as leaving:
            leaving.sendall(b"POST /check HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            victim.wait_until_busy()
        assert check(client, LARGEST[:129]).status_code == 200  # Too large to pass it, so it runs afterwards.
        assert victim.long_texts < 129 + len(LARGEST)
        assert metric(client, 'drr_requests_total{status="499"}') == 1


def test_a_hung_victim_fails_health_until_it_answers():
    victim = SteeredVictim()
    with served(victim.guard, stall_seconds=0.5) as client:
        victim.open.clear()
        assert (check(client, "a").status_code, client.get("/health").status_code) == (503, 503)
        victim.open.set()
        while client.get("/health").status_code != 200:
            time.sleep(0.01)
        assert check(client, "a").status_code == 200


@pytest.mark.parametrize("sent", [b"", b"POST /check HTTP/1.1\r\nHo", b"GET /health HTTP/1.1\r\nHost: a\r\n\r\nG"])
def test_an_idle_connection_is_closed(guard, sent, monkeypatch):
    for name in ("FIRST_REQUEST_SECONDS", "NEXT_REQUEST_SECONDS"):
        monkeypatch.setattr(serving.connections, name, 0.3)
    with served(guard) as client, socket.create_connection(("127.0.0.1", client.base_url.port), 30) as idle:
        idle.sendall(sent)
        assert (b" 200 " in idle.makefile("rb").read()) == sent.startswith(b"GET")


def test_sigterm_ends_a_server_whose_victim_hangs(saved, tmp_path):
    (tmp_path / "hangs.py").write_text(
        "import sys, time, toys, drr.serving.connections as c\nc.SHUTDOWN_SECONDS = 1\ndef victim(texts):\n"
        "    if 'hang' in texts:\n        print('Hanging', file=sys.stderr)\n        time.sleep(999)\n"
        "    return toys.text_victim(texts)\n"
    )
    command = [sys.executable, "-m", "drr", "serve", saved[0], "--victim", f"{tmp_path}/hangs.py:victim", "--port", "0"]
    paths = os.environ | {"PYTHONPATH": str(Path(toys.__file__).parent)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=paths) as process:
        try:
            port = re.search(r":(\d+) ", next(line for line in process.stderr if "Serving" in line))[1]
            with socket.create_connection(("127.0.0.1", int(port)), 60) as waiting:
                waiting.sendall(b'POST /check HTTP/1.1\r\nHost: a\r\nContent-Length: 17\r\n\r\n{"inputs":"hang"}')
                next(line for line in process.stderr if "Hanging" in line)
                process.terminate()
                assert process.wait(25) in (0, -signal.SIGTERM)
        finally:
            process.kill()


def test_a_third_modality_is_served():
    guard, table = tabular.ready_guard(), tabular.rows(3, seed=2)
    with served(guard, show_scores=True) as client:
        results = check(client, table.tolist()).json()["results"]
        assert check(client, [["no row"]]).status_code == 422
    assert [result["score"] for result in results] == pytest.approx(guard.check(table).score.tolist())


def test_bad_requests_get_a_4xx(guard):
    malformed = [
        b"",
        b"{",
        b"[]",
        b'{"text": "a"}',
        b'{"inputs": ["a", null]}',
        b'{"inputs": "\\ud83d"}',
        b"\xff",
        b"[" * 900,
    ]
    with served(guard, body_bytes=1000, inputs=4, characters=100, text_characters=70, body_seconds=0.5) as client:
        assert check(client, "a" * 71).status_code == 413
        assert {client.post("/check", content=body).status_code for body in malformed} == {422}
        assert check(client, ["a"] * 5).status_code == check(client, ["a" * 60] * 2).status_code == 413
        assert client.post("/check", content=b" " * 1001).status_code == 413
        assert client.post("/check", content=iter([b" " * 600] * 2)).status_code == 413
        with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as slow:
            slow.sendall(b"POST /check HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
            assert b" 408 " in slow.recv(100)
        assert check(client, "a").status_code == 200


def test_drift_shows_an_attack_but_not_usual_traffic(guard):
    with served(guard) as client:
        check(client, "zzz")
        assert metric(client, "drr_flag_rate_drift") < 3
        check(client, toys.TEXTS[600:850])
        assert abs(metric(client, "drr_flag_rate_drift")) < 2
        check(client, [f"zzz {number}" for number in range(60)])
        assert metric(client, "drr_flag_rate_drift") > 4
        assert metric(client, "drr_flag_rate") == pytest.approx(metric(client, "drr_flagged_total") / 311)
        assert metric(client, "drr_calibrated_flag_rate") == 0.05


def test_images(image_guard, tmp_path):
    photos = toys.pictures(3, 2)
    expected = image_guard.check(photos).score.tolist()
    photos[0].save(tmp_path / "photo.png")
    with served(image_guard, show_scores=True, pixels=100_000) as client:
        results = check(client, [*map(encoded, photos[:2]), f"data:image/png;base64,{encoded(photos[2])}"]).json()
        assert [result["score"] for result in results["results"]] == pytest.approx(expected)
        raw = client.post(
            "/check", content=(tmp_path / "photo.png").read_bytes(), headers={"content-type": "image/png"}
        )
        assert raw.json()["results"][0]["score"] == pytest.approx(expected[0])
        for bad in (str(tmp_path / "photo.png"), "é", encoded(photos[0])[:400], encoded(photos[0], "EPS"), ""):
            assert check(client, bad).status_code == 422
        assert check(client, [encoded(Image.new("1", (300, 300)))] * 2).status_code == 413
        assert check(client, encoded(Image.new("1", (14_000, 14_000)))).status_code == 413


def test_a_monitored_server_counts_for_the_caller_that_the_proxy_names(guard):
    search = toys.near_copies(8)
    with served(Monitor(guard), caller_header="X-Key") as client:

        def ask(texts, *callers):
            headers = [("X-Key", caller) for caller in callers]
            return client.post("/check", json={"inputs": texts}, headers=headers).json()["results"]

        assert [one["probing"] for one in ask(search[:6], "a")] == [False] * 5 + [True]
        assert not ask(search[6:7], "b")[0]["probing"]
        (answer,) = ask(search[7:], "made up by the client", "a")
        assert (answer["probing"], answer["adversarial"]) == (True, True)
        assert metric(client, "drr_probing_total") == 2


def test_two_served_replicas_share_a_store(guard, store):
    search = toys.near_copies(6)
    with served(Monitor(guard, store=store.url)) as first, served(Monitor(guard, store=store.url)) as second:
        answers = [
            check(client, text).json()["results"][0] for client, text in zip([first, second] * 3, search, strict=True)
        ]
        assert [answer["probing"] for answer in answers] == [False] * 5 + [True]
        assert metric(first, "drr_monitor_sharing") == 1
        store.stop()
        assert check(first, "Still answering.").status_code == 200
        assert metric(first, "drr_monitor_sharing") == 0


def test_the_monitors_options_need_the_monitor(run, saved):
    assert "--monitor" in run("serve", *saved, "--caller-header", "X-Key", code=2).output
