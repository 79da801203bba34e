"""Guarding text classifiers."""

from drr.text.embedders import SentenceEmbedding, UniversalSentenceEncoder
from drr.text.guard import TextGuard
from drr.text.surprise import Surprise

__all__ = ["SentenceEmbedding", "Surprise", "TextGuard", "UniversalSentenceEncoder"]
