"""Guarding text classifiers."""

from drr.text.embedders import SentenceEmbedding, UniversalSentenceEncoder
from drr.text.guard import TextGuard, default_signals
from drr.text.rereading import Rereading
from drr.text.surprise import Surprise
from drr.text.synonyms import Restoration

__all__ = [
    "Rereading",
    "Restoration",
    "SentenceEmbedding",
    "Surprise",
    "TextGuard",
    "UniversalSentenceEncoder",
    "default_signals",
]
