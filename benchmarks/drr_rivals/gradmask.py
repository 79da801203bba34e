"""GradMask (Moon et al. 2022), written from its description."""

import torch
from torch import Tensor

from drr import Batch
from drr.models.onednn import quick_products
from drr.text.victims import TransformersVictim

MOST_TOKENS = 3


def gradmask(victim: TransformersVictim, count: int, batch: Batch[str]) -> Tensor:
    """The square of the most probability that the label loses when one of the `count` steepest tokens is masked."""
    kept = batch.once("gradmask", lambda: torch.stack([_kept(victim, text) for text in batch.items]))
    return (kept[:, 0] - kept[:, 1 : 1 + count].amin(1)).square()


def _kept(victim: TransformersVictim, text: str) -> Tensor:
    """The label's probability, and then that without each token, the one with the longest gradient first."""
    ids = victim.tokenizer(text, truncation=True, return_tensors="pt").input_ids.to(victim.device)
    with torch.enable_grad():
        vectors = victim.model.get_input_embeddings()(ids).detach().requires_grad_()
        logits = victim.model(inputs_embeds=vectors).logits[0].double()
        (slopes,) = torch.autograd.grad(logits.log_softmax(0).max(), vectors)
    steepest = slopes[0].norm(dim=1).argsort(descending=True).repeat(MOST_TOKENS)[:MOST_TOKENS]
    masked = ids.repeat(MOST_TOKENS, 1).scatter(1, steepest[:, None], victim.tokenizer.mask_token_id)
    with torch.no_grad(), quick_products(victim.device):
        answers = torch.cat([logits[None], victim.model(masked).logits.double()])
    return answers.softmax(1)[:, logits.argmax()].cpu()
