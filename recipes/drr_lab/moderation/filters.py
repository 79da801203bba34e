"""The three filters under test, and which rows serve which purpose."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from drr.text.victims import TransformersVictim
from drr_lab.sources import cache_folder, load_splits
from drr_lab.text.data import Data, Rows
from drr_lab.text.memory import RememberingVictim
from drr_lab.text.victims import Training, fine_tune

_GERMAN = Training("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", epochs=1, learning_rate=1e-4)


@dataclass(frozen=True)
class Filter:
    title: str
    victim: Any
    harmful: str | int
    data: Data


def tweets(folder: Path | None) -> Filter:
    """toxic-bert never saw these tweets, so all come from one split, and traffic is the same for every purpose."""
    splits = load_splits(str(folder / "offensive")) if folder else load_splits("cardiffnlp/tweet_eval", "offensive")
    rows = _distinct(splits["train"])
    data = Data(train=rows[:3000], calibration=rows[3000:5600], dev=rows[8400:10000], test=rows[5600:7600])
    return Filter("toxic-bert, tweets", _remembering("unitary/toxic-bert", "toxic-bert"), "toxic", data)


def sms(folder: Path | None) -> Filter:
    messages = load_splits(str(folder / "sms_spam") if folder else "ucirvine/sms_spam")["train"]
    rows = _distinct(messages if "text" in messages.column_names else messages.rename_column("sms", "text"))
    data = Data(train=rows[:1800], calibration=rows[1800:3200], dev=rows[3200:3800], test=rows[3800:])
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=20, class_weight="balanced"))
    return Filter("TF-IDF, SMS", model.fit(data.train.texts, data.train.labels), 1, data)


def german(folder: Path | None) -> Filter:
    if folder is None:
        raise SystemExit("GermEval 2018 is not on the hub. Pass --data FOLDER, with its splits in FOLDER/germeval.")
    splits = load_splits(str(folder / "germeval"))
    train, test = _distinct(splits["train"]), _distinct(splits["test"])
    data = Data(train=train[:4000], calibration=test[:1900], dev=train[4000:], test=test[1900:])
    name = f"victim-{zlib.crc32(repr((_GERMAN, data.train)).encode()):08x}"
    if not (saved := cache_folder("moderation") / name).exists():
        fine_tune(_GERMAN, data.train, saved, embeddings=False)
    return Filter("MiniLM, German tweets", _remembering(saved, name), 1, data)


FILTERS = {"tweets": tweets, "sms": sms, "german": german}


def _distinct(records: Any) -> Rows:
    return Rows.shuffled({record["text"]: record for record in records}.values())


def _remembering(source: str | Path, name: str) -> RememberingVictim:
    return RememberingVictim(TransformersVictim.from_pretrained(source), cache_folder("moderation") / f"{name}.jsonl")
