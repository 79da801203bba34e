"""Fine-tune the classifiers that the text recipes attack."""

import math
from pathlib import Path
from typing import NamedTuple

import torch
from rich.progress import track
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from drr_lab.precision import mixed_precision
from drr_lab.text.data import Rows

STEPS_PER_EPOCH = 250


class Training(NamedTuple):
    base: str
    epochs: int = 3
    learning_rate: float = 3e-5


PAPER_VICTIMS = {"sst2": Training("google-bert/bert-base-uncased"), "ag_news": Training("albert/albert-base-v2")}
# A sixteenth of the arithmetic of the paper's victims, so that two cores can attack it.
SMALL_VICTIM = Training("sentence-transformers/paraphrase-MiniLM-L3-v2", epochs=1, learning_rate=2e-4)


def fine_tune(training: Training, rows: Rows, folder: Path, embeddings: bool = True) -> None:
    """Plain supervised training, with no defence of any kind. `folder` appears only once it is whole."""
    base, epochs, learning_rate = training
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    tokenizer = AutoTokenizer.from_pretrained(base)
    model = AutoModelForSequenceClassification.from_pretrained(base, num_labels=max(rows.labels) + 1)
    model.to(device).train().get_input_embeddings().requires_grad_(embeddings)
    encoded = tokenizer(rows.texts, truncation=True, max_length=128)["input_ids"]
    labels = torch.tensor(rows.labels)
    batch_size = math.ceil(len(rows) / STEPS_PER_EPOCH)
    batches = [batch for _ in range(epochs) for batch in _batches_of_like_length(encoded, batch_size)]
    optimiser = torch.optim.AdamW(model.parameters(), lr=learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
    for batch in track(batches, f"Fine-tuning {base}"):
        inputs = tokenizer.pad({"input_ids": [encoded[row] for row in batch]}, return_tensors="pt").to(device)
        with mixed_precision(device):
            loss = model(**inputs, labels=labels[batch].to(device)).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()

    # Weights that fit in float16 can be copied to another machine at half the size, and stay the same victim.
    model.half().float()
    draft = folder.with_name(f"{folder.name}.partial")
    model.save_pretrained(draft)
    tokenizer.save_pretrained(draft)
    draft.rename(folder)


def _batches_of_like_length(encoded: list[list[int]], size: int) -> list[list[int]]:
    """One epoch. Sorting within pools of eight batches spares most of the padding, and stays well mixed."""
    lengths = torch.tensor([len(tokens) for tokens in encoded])
    pools = torch.randperm(len(encoded)).split(8 * size)
    batches = [batch.tolist() for pool in pools for batch in pool[lengths[pool].argsort()].split(size)]
    return [batches[index] for index in torch.randperm(len(batches))]
