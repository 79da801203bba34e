"""A linear head that tells a swapped word by the language model's state, learnt from swaps planted in benign texts."""

import random
import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from drr.text.language_model import LanguageModel

_WORD = re.compile(r"\b[^\W\d_]{4,}\b")
_WORDS_PER_SWAP, _NEIGHBOURS = 7, 12
# The start of a text teaches as much as the rest, and bounds the work.
_OPENING = re.compile(r".{0,200}(?!\S)|.{0,200}", re.DOTALL)
# As strong as this many words of evidence.
_PENALTY = 1000
_SHARPNESS = 8.0


def moments(texts: Sequence[str], reader: LanguageModel) -> Tensor:
    """The summed products of each word's state, a constant, and whether it was planted. Those of batches add up."""
    planted, places = zip(*_plant([next(_OPENING.finditer(text))[0] for text in texts], reader), strict=True)
    rows = [
        np.append(word.state, (1.0, word.start in own))
        for words, own in zip(reader.words(planted, lambda states: states), places, strict=True)
        for word in words
    ]
    table = torch.from_numpy(np.array(rows)).view(len(rows), reader.width + 2)
    return table.T @ table


def solve(summed: Tensor) -> Tensor:
    """Ridge regression from `moments`: the weights, and then the bias."""
    count = summed[-2, -2].clamp_min(1)
    means = summed[-2] / count
    spread = summed - count * means.outer(means)
    of_states = spread[:-2, :-2]
    penalty = (_PENALTY * of_states.diagonal().mean() / count).clamp_min(1e-9)
    weights = torch.linalg.solve(of_states + penalty * torch.eye(len(of_states)), spread[:-2, -1])
    return torch.cat([weights, (means[-1] - means[:-2] @ weights)[None]])


def suspicion(head: Tensor, states: Tensor) -> Tensor:
    """Near 0 for most words, and growing for those that the head takes to be planted."""
    head = head.to(states.device)
    return nn.functional.softplus(_SHARPNESS * (states.double() @ head[:-1] + head[-1] - 0.5))


def _plant(texts: Sequence[str], reader: LanguageModel) -> list[tuple[str, set[int]]]:
    """Each text with some words swapped for near ones, and where those now start."""
    chances = [random.Random(text) for text in texts]
    chosen = []
    for text, chance in zip(texts, chances, strict=True):
        words = [word for word in _WORD.finditer(text) if word[0].islower()]
        count = min(len(words), max(1, len(text.split()) // _WORDS_PER_SWAP))
        chosen.append(sorted(chance.sample(words, count), key=lambda word: word.start()))
    near = reader.neighbours({word[0] for words in chosen for word in words}, _NEIGHBOURS)
    planted = []
    for text, words, chance in zip(texts, chosen, chances, strict=True):
        so_far, position, places = "", 0, set()
        for word in (word for word in words if near[word[0]]):
            so_far += text[position : word.start()]
            places.add(len(so_far))
            so_far, position = so_far + chance.choice(near[word[0]]), word.end()
        planted.append((so_far + text[position:], places))
    return planted
