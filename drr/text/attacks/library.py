"""TextAttack, imported without its side effects. Every other module takes it from here."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from drr.text.corpora import require_corpus


@contextmanager
def no_downloads() -> Iterator[None]:
    """Stop TextAttack from calling NLTK's server, as it does even for corpora that are present."""
    with mock.patch("nltk.download"):
        yield


@contextmanager
def no_compatibility_warnings() -> Iterator[None]:
    """TextAttack warns about every victim and goal that is not in its own list of classes."""
    with mock.patch("textattack.shared.validators.validate_model_goal_function_compatibility"):
        yield


def _import_textattack() -> Any:
    require_corpus("stopwords")  # The import reads them.
    cache = Path(os.environ.get("TA_CACHE_DIR", "~/.cache/textattack")).expanduser()
    downloads_done = cache / "post_install_check_3"
    was_done = downloads_done.exists()
    # The import overwrites HF_HOME and other variables, and disables every existing logger.
    with no_downloads(), mock.patch.dict(os.environ), mock.patch("logging.config.dictConfig"):
        import textattack
    if not was_done:
        # We skipped those downloads, and the user's own TextAttack scripts may need them.
        downloads_done.unlink(missing_ok=True)

    _remember_word_splits(textattack.shared.attacked_text)
    return textattack


def _remember_word_splits(attacked_text: Any) -> None:
    """Each swap splits every word of the text again, twice: most of an attack's Python time."""
    split = functools.lru_cache(maxsize=2**16)(attacked_text.words_from_text)
    attacked_text.words_from_text = lambda text: list(split(text))


textattack = _import_textattack()
