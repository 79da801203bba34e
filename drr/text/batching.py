from collections.abc import Iterator, Sequence

from drr.core.pausing import pause

# What one more forward pass costs, in padding tokens, and the most tokens in one pass. On a CPU, small passes stay
# in cache and padding is dear; a GPU is idle unless its passes are large.
_PASS_COST_AND_SIZE = {"cpu": (24, 512)}
_ON_ACCELERATORS = (2048, 32768)


def by_length(lengths: Sequence[int], device_type: str, alone: bool = False) -> Iterator[list[int]]:
    """Group positions into forward passes that waste little on padding, and pause before each."""
    pass_cost, pass_size = _PASS_COST_AND_SIZE.get(device_type, _ON_ACCELERATORS)
    group: list[int] = []
    padding = 0
    for position in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group:
            padding += len(group) * (lengths[position] - lengths[group[-1]])
            if alone or padding > 2 * pass_cost or (len(group) + 1) * lengths[position] > pass_size:
                pause()
                yield group
                group, padding = [], 0
        group.append(position)
    if group:
        pause()
        yield group
