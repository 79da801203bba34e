"""Working through more inputs than fit in memory."""

import random
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    while chunk := list(islice(stream, size)):
        yield chunk


def sample(items: Iterable[Item], most: int) -> list[Item]:
    """At most `most` of the items, each as likely as any other."""
    held: list[Item] = []
    deque(hold_out(items, held, 1.0, most), maxlen=0)
    return held


def hold_out(items: Iterable[Item], held: list[Item], share: float, most: int) -> Iterator[Item]:
    """Yield the items except a random `share` of them, at most `most`, which is in `held` once the stream ends."""
    generator = random.Random(0)
    count = 0
    for count, item in enumerate(items, 1):
        if len(held) < most:
            held.append(item)
        elif (slot := generator.randrange(count)) < most:
            yield held[slot]
            held[slot] = item
        else:
            yield item
    generator.shuffle(held)
    while len(held) > share * count:
        yield held.pop()
