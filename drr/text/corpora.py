"""NLTK's corpora, which are no part of its package."""

from typing import Any

from drr.errors import needs_extra


def require_corpus(name: str) -> Any:
    """Download an NLTK corpus, unless there is a local copy."""
    with needs_extra("text"):
        import nltk

    corpus = getattr(nltk.corpus, name)
    try:
        corpus.ensure_loaded()
    except LookupError:
        if not nltk.download(name, quiet=True):
            raise ConnectionError(
                f"NLTK's {name!r} corpus is not on this machine and could not be downloaded. "
                f"Set NLTK_DATA to a folder that holds corpora/{name}."
            ) from None
    return corpus
