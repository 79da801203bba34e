"""Guarding text classifiers."""

from drr.text.embedders import SentenceEmbedding, UniversalSentenceEncoder
from drr.text.guard import TextGuard

__all__ = ["SentenceEmbedding", "TextGuard", "UniversalSentenceEncoder"]
