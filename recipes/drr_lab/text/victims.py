"""Fine-tune the classifiers that the text recipes attack."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import torch
from rich.progress import track
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from drr.training import has_bfloat16
from drr_lab.precision import mixed_precision
from drr_lab.text.data import Rows
from drr_lab.text.forward import fuse_activations

ADAPTERS = Path(__file__).with_name("adapters")


class Training(NamedTuple):
    base: str
    epochs: int
    learning_rate: float
    rank: int | None = None
    """Of a LoRA adapter on every linear layer. None trains the weights themselves."""
    steps_per_epoch: int = 250


PAPER_VICTIMS = {
    "sst2": Training("google-bert/bert-base-uncased", epochs=2, learning_rate=6e-4, rank=8, steps_per_epoch=300),
    "ag_news": Training("albert/albert-base-v2", epochs=1, learning_rate=4e-4, rank=32, steps_per_epoch=700),
}
# A sixteenth of the arithmetic of the paper's victims, for trying things out.
SMALL_VICTIM = Training("sentence-transformers/paraphrase-MiniLM-L3-v2", epochs=1, learning_rate=2e-4)


def fine_tune(training: Training, rows: Rows, folder: Path, embeddings: bool = True) -> None:
    """Supervised training, with no defence of any kind. `folder` appears only once it is whole."""
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    tokenizer = AutoTokenizer.from_pretrained(training.base)
    # On a CPU the fused attention has a slow backward pass.
    settings = {"num_labels": max(rows.labels) + 1, "attn_implementation": "eager"}
    model = AutoModelForSequenceClassification.from_pretrained(training.base, **settings)
    fuse_activations(model, exact=False)
    model.get_input_embeddings().requires_grad_(embeddings)
    model = (_with_adapter(model, training.rank, device) if training.rank else model).to(device).train()
    encoded = tokenizer(rows.texts, truncation=True, max_length=128)["input_ids"]
    labels = torch.tensor(rows.labels, device=device)
    class_weights = 1 / labels.bincount()  # A subset may be less balanced than its test rows.
    batch_size = math.ceil(len(rows) / training.steps_per_epoch)
    batches = [batch for _ in range(training.epochs) for batch in _batches_of_like_length(encoded, batch_size)]
    optimiser = torch.optim.AdamW(model.parameters(), lr=training.learning_rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
    for batch in track(batches, f"Fine-tuning {training.base}"):
        inputs = tokenizer.pad({"input_ids": [encoded[row] for row in batch]}, return_tensors="pt").to(device)
        with mixed_precision(device):
            loss = torch.nn.functional.cross_entropy(model(**inputs).logits, labels[batch], class_weights)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()

    draft = folder.with_name(f"{folder.name}.partial")
    if training.rank:
        model.half().save_pretrained(draft, save_embedding_layers=False)
        (draft / "README.md").unlink()  # An empty model card.
    else:
        # Weights that fit in float16 can be copied to another machine at half the size, and stay the same victim.
        model.half().float().save_pretrained(draft)
        tokenizer.save_pretrained(draft)
    draft.rename(folder)


def _with_adapter(model: Any, rank: int, device: torch.device) -> Any:
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(model, LoraConfig(task_type="SEQ_CLS", r=rank, lora_alpha=16, target_modules="all-linear"))
    for layer in model.modules():
        # Autocast would convert each frozen weight again at every step.
        if isinstance(layer, torch.nn.Linear) and not layer.weight.requires_grad and has_bfloat16(device):
            layer.bfloat16()
        elif hasattr(layer, "cast_input_dtype_enabled"):
            layer.cast_input_dtype_enabled = False
    return model


def _batches_of_like_length(encoded: list[list[int]], size: int) -> list[list[int]]:
    """One epoch. Sorting within pools of eight batches spares most of the padding, and stays well mixed."""
    lengths = torch.tensor([len(tokens) for tokens in encoded])
    pools = torch.randperm(len(encoded)).split(8 * size)
    batches = [batch.tolist() for pool in pools for batch in pool[lengths[pool].argsort()].split(size)]
    return [batches[index] for index in torch.randperm(len(batches))]
