import pickle
import time

import numpy as np
import pytest
import tabular
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st

import drr
from drr.monitoring import relay

SEARCH = toys.near_copies(10)
NOTICED = [False] * 5 + [True] * 5


def test_a_search_is_flagged_from_its_sixth_query_and_the_guard_stays_stateless(guard):
    monitor, alone = drr.Monitor(guard), guard.check(SEARCH)
    result = drr.Result.join([monitor.check(text) for text in SEARCH])
    assert result.probing.tolist() == NOTICED
    assert np.array_equal(result.adversarial, alone.adversarial | result.probing)
    assert np.array_equal(result.p_value, alone.p_value)
    assert not guard.check(SEARCH).probing.any()
    assert len(monitor.check([]).probing) == 0


@given(st.lists(st.integers(0, 9), max_size=30), st.integers(1, 8))
def test_a_repeat_fares_as_it_first_did_in_batches_of_any_size(guard, order, size):
    monitor, firsts = drr.Monitor(guard, capacity=50), list(dict.fromkeys(order))
    batches = [[SEARCH[n] for n in order[start : start + size]] for start in range(0, len(order), size)]
    assert [flag for texts in batches for flag in monitor.watch(texts)] == [firsts.index(n) >= 5 for n in order]


def test_a_search_stays_flagged_as_it_drifts_from_where_it_began(guard):
    words = list(dict.fromkeys(word for word in " ".join(toys.TEXTS).split() if word.isalpha() and len(word) == 7))
    start, *drift = (" ".join(words[first : first + 56]) for first in range(0, 70, 7))
    assert not drr.Monitor(guard).watch([start, *drift]).any()
    assert drr.Monitor(guard).watch([*(f"{start} {number}" for number in range(20)), *drift])[20:].all()


def test_changes_that_a_reader_cannot_see_make_near_copies_and_not_repeats(guard):
    text = SEARCH[0]
    unseen = [text.upper(), text.title(), " ".join(text), "\u200b".join(text), text.replace("e", "е"), f"{text} "]
    assert drr.Monitor(guard).watch([text, *unseen])[5:].all()


def test_ordinary_texts_and_short_greetings_are_not_probing(guard):
    greetings = ["thanks", "Thanks", "thanks!", "Thanks!", "thanks.", "THANKS", "Thanks!!", "", " ", "?"]
    assert not drr.Monitor(guard).watch([*toys.TEXTS, *greetings]).any()


def test_short_replies_to_the_same_people_are_not_probing(guard):
    replies = [f"@moderator @newsdesk {words}" for words in ("yes", "no", "she is", "he is", "why", "true", "so what")]
    assert not drr.Monitor(guard).watch(replies).any()


def test_callers_are_counted_apart_and_no_caller_counts_them_all(guard):
    monitor = drr.Monitor(guard)
    assert not any(monitor.watch(text, caller=number % 2)[0] for number, text in enumerate(SEARCH[:9]))
    assert monitor.watch(SEARCH[9]).all()


def test_fingerprints_expire_and_make_room(guard, monkeypatch):
    small = drr.Monitor(guard, capacity=20)
    small.watch([*SEARCH[:9], *toys.TEXTS[:20]])
    assert not small.watch(SEARCH[9]).any()
    brief = drr.Monitor(guard, seconds=60)
    brief.watch(SEARCH[:9])
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert not brief.watch(SEARCH[9]).any()


def test_what_is_kept_is_salted(guard):
    kept = []
    for monitor in drr.Monitor(guard, capacity=9), drr.Monitor(guard, capacity=9):
        monitor.watch(SEARCH[0], caller="somebody")
        assert not any(word.encode() in pickle.dumps(monitor._ledger) for word in ("somebody", "harbour"))
        kept.append(monitor._ledger._hashes[:, 0])
    assert (kept[0] == kept[1]).sum() < 3


@pytest.mark.parametrize("spread", [1e-4, 3 / 255])
def test_noisy_copies_of_an_image_are_probing_and_other_images_are_not(image_guard, spread):
    generator, monitor = torch.Generator().manual_seed(0), drr.Monitor(image_guard)
    images = torch.rand(40, 3, 32, 32, generator=generator)
    assert not monitor.check(images).probing.any()
    copies = (images[0] + spread * torch.randn(9, 3, 32, 32, generator=generator)).clamp(0, 1)
    assert monitor.check(copies).probing.tolist() == NOTICED[1:]


def test_a_modality_without_traits_is_refused():
    with pytest.raises(drr.DRRError, match="cannot be monitored"):
        drr.Monitor(tabular.ready_guard())


def test_replicas_share_a_store_that_holds_no_input_and_expires(guard, saved, store):
    import redis

    first = drr.Monitor(guard, store=store.url, seconds=60)
    first.watch(SEARCH[:5], caller="somebody")
    started_later = drr.Monitor(drr.load(saved[0], toys.text_victim), store=store.url, seconds=60)
    assert started_later.watch(SEARCH[:6], caller="somebody").tolist() == NOTICED[:6]
    client = redis.Redis.from_url(store.url)
    (key,) = client.keys()
    assert 0 < client.ttl(key) <= 60
    assert client.xlen(key) == 6
    assert not any(word in repr(client.xrange(key)) for word in ("somebody", "harbour"))


def test_a_replica_carries_on_alone_while_the_store_is_away(guard, store, monkeypatch, caplog):
    monkeypatch.setattr(relay, "_RETRY_SECONDS", 0)
    first, second = (drr.Monitor(guard, store=store.url) for _ in range(2))
    store.stop()
    assert first.check(SEARCH).probing.tolist() == NOTICED
    assert not first.is_sharing
    assert "store is away" in caplog.text
    with pytest.raises(drr.DRRError, match="store cannot be used"):
        drr.Monitor(guard, store=store.url)
    store.start()
    first.watch(SEARCH[:5], caller="next")
    assert first.is_sharing
    assert second.watch(SEARCH[5], caller="next").all()
