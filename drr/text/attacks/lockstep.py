"""Run many searches at once, so that their few queries each make one large batch.

TextAttack's searches are plain loops that ask a model about a handful of texts at a time, which leaves a GPU idle.
Here each search runs in a greenlet, and is suspended at its question until the others have asked theirs.
"""

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from greenlet import getcurrent, greenlet
from torch import Tensor

T = TypeVar("T")
Oracle = Callable[[list[str]], Tensor]


def ask(oracle: Oracle, texts: list[str]) -> Tensor:
    """`oracle(texts)`, a row per text. Inside `in_lockstep`, the call is shared with the other searches."""
    lane = getcurrent()
    return lane.wait_for(oracle, texts) if isinstance(lane, _Lane) else oracle(texts)


def in_lockstep(searches: Iterable[Callable[[], T]], width: int) -> Iterator[T]:
    """Yield the searches' results in order, with up to `width` of them under way at a time."""
    waiting = iter(searches)
    started: deque[_Lane] = deque()
    while True:
        while started and started[0].dead:
            yield started.popleft().outcome
        running = [lane for lane in started if not lane.dead]
        if len(running) < width and (search := next(waiting, None)):
            started.append(_Lane(search))
            started[-1].resume()
        elif running:
            for oracle in dict.fromkeys(lane.oracle for lane in running):
                _answer(oracle, [lane for lane in running if not lane.dead and lane.oracle == oracle])
        else:
            return


class _Lane(greenlet):
    """One search. It keeps its own state of the global generators that TextAttack draws from."""

    oracle: Oracle
    texts: list[str]
    outcome: Any

    def wait_for(self, oracle: Oracle, texts: list[str]) -> Tensor:
        self.oracle, self.texts = oracle, texts
        assert self.parent is not None
        with _random_state_kept():
            return self.parent.switch()

    def resume(self, *answer: Tensor) -> None:
        with _random_state_kept():
            self.outcome = self.switch(*answer)


def _answer(oracle: Oracle, lanes: list[_Lane]) -> None:
    rows = oracle([text for lane in lanes for text in lane.texts])
    for lane, its_rows in zip(lanes, rows.split([len(lane.texts) for lane in lanes]), strict=True):
        lane.resume(its_rows)


@contextmanager
def _random_state_kept() -> Iterator[None]:
    of_python, of_numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    # No `finally`: an abandoned lane is unwound by the garbage collector, in the middle of someone else's draws.
    yield
    random.setstate(of_python)
    np.random.set_state(of_numpy)  # noqa: NPY002
