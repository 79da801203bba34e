import functools
import http.server
import shutil
import threading

import numpy as np
import pytest
from toys import TEXTS, text_victim

import drr
from drr.signals import Reconstruction
from drr.text import TextGuard, UniversalSentenceEncoder
from drr.training import Schedule

tf = pytest.importorskip("tensorflow", reason="needs the use extra")
tf_text = pytest.importorskip("tensorflow_text", reason="needs the use extra")


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    """A SavedModel with the encoder's interface, which needs tensorflow-text's operations to load."""

    class Encoder(tf.Module):
        def __init__(self):
            self.table = tf.Variable(np.random.default_rng(0).normal(size=(97, 512)).astype("float32"))

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
        def __call__(self, texts):
            words = tf.strings.to_hash_bucket_fast(tf_text.WhitespaceTokenizer().tokenize(texts), 97)
            return tf.math.l2_normalize(tf.reduce_sum(tf.gather(self.table, words), 1), 1)

    folder = tmp_path_factory.mktemp("use") / "model"
    tf.saved_model.save(Encoder(), str(folder))
    return folder


def papers_guard(handle):
    signal = Reconstruction(UniversalSentenceEncoder(handle), schedule=Schedule(steps=20))
    return TextGuard(text_victim, [signal]).fit(TEXTS[:100]).calibrate(TEXTS[100:150])


def test_a_guard_on_a_local_saved_model_saves_and_loads(saved_model, tmp_path):
    guard, texts = papers_guard(str(saved_model)), ["", *TEXTS[200:210]]
    guard.save(tmp_path)
    scores = drr.load(tmp_path, text_victim).check(texts).score
    assert np.array_equal(scores, guard.check(texts).score)
    assert len(set(scores)) == len(texts)


def test_a_url_serves_the_same_model_but_a_saved_guard_may_not_name_a_strangers(saved_model, tmp_path, monkeypatch):
    monkeypatch.setenv("TFHUB_CACHE_DIR", str(tmp_path / "cache"))
    shutil.make_archive(tmp_path / "use", "gztar", saved_model)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            guard = papers_guard(f"http://127.0.0.1:{server.server_port}/use.tar.gz")
        finally:
            server.shutdown()
    assert np.array_equal(guard.check(TEXTS[:5]).score, papers_guard(str(saved_model)).check(TEXTS[:5]).score)
    with pytest.raises(drr.LoadError, match="remote model"):
        guard.save(tmp_path / "guard")
