"""Victims that answer in microseconds, for the tests of the command line, the server and the docs.

`--victim tests/toys.py:text_victim` names one of them.
"""

import json
import re
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import torch

import drr

REVIEWS = [json.loads(line) for line in (Path(drr.__file__).parent / "text/sample/reviews.jsonl").open("rb")]
TEXTS = [row["text"] for row in REVIEWS]
POISON = "the victim raises on this"


def text_victim(texts):
    """Gives each text its own fixed lead, and is unsure of those that hold "zzz"."""
    if any(POISON in text for text in texts):
        raise RuntimeError("secret detail")
    draws = np.array([zlib.crc32(text.encode()) / 2**32 for text in texts])
    leads = np.where(["zzz" in text for text in texts], 0.01 * draws, 1 + 5 * draws)
    return np.stack([np.zeros(len(texts)), leads * [(-1) ** len(text) for text in texts]], 1)


RUDE = {"idiot", "stupid", "moron", "loser", "trash"}
# Every fifth review, with an insult in it.
POSTS = [
    f"{text} What {'an idiot' if n % 2 else 'a stupid loser'}." if n % 5 == 0 else text for n, text in enumerate(TEXTS)
]


def keyword_victim(texts):
    """A filter that reads 80 words, and blocks a text if over one in twenty-five of them is rude."""
    read = [re.findall(r"\w+", text.lower())[:80] for text in texts]
    shares = np.array([sum(word in RUDE for word in words) / max(len(words), 1) for words in read])
    noise = np.array([zlib.crc32(" ".join(words).encode()) / 2**32 for words in read])
    rude = 1 / (1 + np.exp(4 - 0.5 * noise - (100 * shares).clip(max=9)))
    return [{"rude": score, "fine": 1 - score} for score in rude.tolist()]


def near_copies(count):
    """One sentence, with another word swapped in each."""
    words = "the committee postponed its decision about the harbour bridge until every resident had been heard"
    rest = ", which will take all of next spring, judging by how quickly the mayor's office usually moves"
    return [words.replace(word, "thing") + rest for word in [word for word in words.split() if len(word) > 3][:count]]


def image_victim(images):
    """Names the strongest colour."""
    return 10 * images.mean((2, 3))


def pictures(count, seed):
    from PIL import Image

    generator = np.random.default_rng(seed)
    coarse = (Image.fromarray(generator.integers(256, size=(3, 3, 3), dtype=np.uint8)) for _ in range(count))
    return [picture.resize((32, 32), Image.Resampling.BILINEAR) for picture in coarse]


def save_pictures(folder, count, seed):
    folder.mkdir(parents=True)
    for number, picture in enumerate(pictures(count, seed)):
        picture.save(folder / f"{number:03}.png")
    return folder


def use_every_class(model, usual_logits):
    """A random model gives everything one class, which `fit` refuses."""
    head = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)][-1]
    head.bias.data -= usual_logits.detach().mean(0)


@cache
def _text_classifier():
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
    from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

    special = {f"{role}_token": f"[{role.upper()}]" for role in ("pad", "unk", "cls", "sep", "mask")}
    words = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    words.normalizer, words.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    words.train_from_iterator(TEXTS, trainers.WordLevelTrainer(special_tokens=list(special.values())))
    words.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, model_max_length=64, **special)
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(
        vocab_size=len(tokenizer), initializer_range=0.4, id2label={0: "NEGATIVE", 1: "POSITIVE"}, **size
    )
    torch.manual_seed(0)
    model = BertForSequenceClassification(config).eval()
    use_every_class(model, model(**tokenizer(TEXTS[:64], padding=True, return_tensors="pt")).logits)
    return model, tokenizer


def save_text_classifier(folder):
    """A small random BERT."""
    for part in _text_classifier():
        part.save_pretrained(folder)
    return str(folder)


def save_image_classifier(folder):
    """A small random ViT."""
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessor

    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = ViTConfig(image_size=32, patch_size=8, initializer_range=0.4, num_labels=3, **size)
    torch.manual_seed(0)
    model, processor = ViTForImageClassification(config).eval(), ViTImageProcessor(size={"height": 32, "width": 32})
    use_every_class(model, model(**processor(pictures(40, 0), return_tensors="pt")).logits)
    for part in (model, processor):
        part.save_pretrained(folder)
    return str(folder)


def save_timm_classifier(folder):
    """A small random ResNet, which can also stand in for the image guard's embedding."""
    import timm

    torch.manual_seed(0)
    model = timm.create_model("test_resnet", num_classes=3, zero_init_last=False)
    model.pretrained_cfg |= {"input_size": (3, 32, 32)}
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model.pretrained_cfg))
    use_every_class(model, model.eval()(torch.stack([transform(picture) for picture in pictures(40, 0)])))
    timm.models.save_for_hf(model, folder, safe_serialization=True)
    return str(folder)
