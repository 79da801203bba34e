import pytest
from toys import TEXTS

from drr.text import TextGuard


@pytest.fixture(scope="session")
def sentiment_guard():
    """The default guard on a real victim, fitted on few rows."""
    guard = TextGuard("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    return guard.fit(TEXTS[:300]).calibrate(TEXTS[300:700:2])
