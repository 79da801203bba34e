"""Guarding text classifiers."""

from drr.text.embedders import SentenceEmbedding, UniversalSentenceEncoder
from drr.text.guard import TextGuard, default_signals
from drr.text.surprise import Surprise

__all__ = ["SentenceEmbedding", "Surprise", "TextGuard", "UniversalSentenceEncoder", "default_signals"]
