"""Peers for text, written from their papers: RDE, FGWS and MLMD."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from nltk.corpus import stopwords
from numpy.typing import NDArray
from sklearn.covariance import MinCovDet
from sklearn.decomposition import KernelPCA
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM, AutoTokenizer

from drr import Batch, Guard
from drr.core.streams import chunks
from drr.guard import judge_of
from drr.models.onednn import quick_products
from drr.text import Surprise
from drr.text.synonyms import with_commonest_synonyms
from drr.text.victims import TransformersVictim
from drr_rivals.contest import Peer, Scorer
from drr_rivals.gradmask import MOST_TOKENS, gradmask
from drr_rivals.outliers import outlier_peers

_WORD = re.compile(r"\w+")


def text_peers(
    guard: Guard, victim: TransformersVictim, texts: list[str], labels: list[int], fitting_rows: int
) -> dict[str, Peer]:
    """FGWS counts words in all of the victim's training `texts`. Features are learnt from the guard's rows."""
    body, head = _without_head(victim)

    def features(batch: Batch[str]) -> Tensor:
        return batch.once("features", lambda: body(batch.items).cpu())

    def density(kernel: str, components: int) -> Scorer:
        distance = robust_density(features(training), known_labels, kernel, components)
        return lambda batch: distance(features(batch), head(features(batch)).argmax(1))

    training, known_labels = judge_of(guard).detector.batch(texts[:fitting_rows]), torch.tensor(labels[:fitting_rows])
    densities = {f"{kernel}, {count} components": density(kernel, count) for kernel in _KERNELS for count in (20, 100)}
    substitutions = FrequentSynonyms(texts)
    thresholds = {f"below {count} uses": partial(substitutions.score, count) for count in (1, 3, 10, 30, 100)}
    refills = MaskAndRefill(victim.device)
    votes = {
        f"{count} refills, {'probabilities' if soft else 'labels'}": partial(refills.score, count, soft)
        for count in (1, 3)
        for soft in (False, True)
    }
    steepest = {f"{count} tokens": partial(gradmask, victim, count) for count in range(1, MOST_TOKENS + 1)}
    # MLMD's cost grows with the square of a text's length.
    short = np.mean([len(text.split()) for text in texts]) < 25
    return outlier_peers({"last layer": features}, [training], known_labels) | {
        "rde": Peer("re-implementation", densities),
        "fgws": Peer("re-implementation", thresholds),
        "gradmask": Peer("re-implementation", steepest),
        "mlmd": Peer("re-implementation", votes, most_rows=(150, 30) if short else (60, 30)),
    }


def _without_head(victim: TransformersVictim) -> tuple[TransformersVictim, nn.Module]:
    """A copy that answers with the input of its last linear layer, and that layer."""
    model = copy.deepcopy(victim.model)
    name, head = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, nn.Linear)][-1]
    model.set_submodule(name, nn.Identity())
    return TransformersVictim(model, victim.tokenizer), head.cpu().requires_grad_(False)


_KERNELS = ("rbf", "linear")


def robust_density(
    known: Tensor, labels: Tensor, kernel: str, components: int
) -> Callable[[Tensor, Tensor], NDArray[np.float64]]:
    """RDE (Yoo et al. 2022): after kernel PCA, the distance from a robustly fitted Gaussian of the predicted class."""
    projection = KernelPCA(components, kernel=kernel, eigen_solver="randomized", random_state=0)
    reduced = projection.fit_transform(known.double().numpy())
    scale = reduced.std(0)  # The distance does not depend on it, but MinCovDet's rank check does.
    gaussians = [MinCovDet(random_state=0).fit(reduced[labels == label] / scale) for label in labels.unique()]

    def distance(features: Tensor, predicted: Tensor) -> NDArray[np.float64]:
        points = projection.transform(features.double().numpy()) / scale
        return np.choose(predicted.numpy(), [gaussian.mahalanobis(points) for gaussian in gaussians])

    return distance


class FrequentSynonyms:
    """FGWS (Mozes et al. 2021): how much probability the label loses when rare words give way to commoner synonyms.

    The synonyms are WordNet's, without the paper's GloVe neighbours.
    """

    def __init__(self, training: Iterable[str]) -> None:
        self._uses = Counter(word for text in training for word in _WORD.findall(text.lower()))
        self._stop_words = set(stopwords.words("english"))

    def rewrite(self, text: str, threshold: int) -> str:
        def is_rare(word: str) -> bool:
            return self._uses[word] < threshold and word not in self._stop_words

        return with_commonest_synonyms(text, self._uses.__getitem__, is_rare)

    def score(self, threshold: int, batch: Batch[str]) -> Tensor:
        before, labels = batch.logits.double().softmax(1).max(1, keepdim=True)
        after = batch.ask([self.rewrite(text, threshold) for text in batch.items]).double().softmax(1)
        return (before - after.gather(1, labels))[:, 0].cpu()


class MaskAndRefill:
    """MLMD (Zhang et al. 2023): mask each word in turn, and count the likeliest refills that change the label.

    The guard's language model stands in for RoBERTa, and only masked positions are projected: both make it cheaper.
    """

    def __init__(self, device: torch.device) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(Surprise.model)
        self._model = AutoModelForMaskedLM.from_pretrained(Surprise.model).to(device).requires_grad_(False)
        self._projection, self._model.vocab_projector = self._model.vocab_projector, nn.Identity()

    def score(self, count: int, soft: bool, batch: Batch[str]) -> list[float]:
        """With `soft`, each refill counts for the probability that it leaves to other labels."""
        refilled = batch.once("refills", lambda: [self._refills(text) for text in batch.items])
        ranks = [batch.once(("refill", rank), partial(self._ask, batch, refilled, rank)) for rank in range(count)]
        scores = []
        for label, *answers in zip(batch.logits.argmax(1), *ranks, strict=True):
            logits = torch.cat(answers).double()
            kept = logits.softmax(1)[:, label] if soft else (logits.argmax(1) == label).double()
            scores.append(1 - float(kept.mean()))
        return scores

    @staticmethod
    def _ask(batch: Batch[str], refilled: list[list[list[str]]], rank: int) -> Sequence[Tensor]:
        logits = batch.ask([texts[rank] for words in refilled for texts in words])
        return logits.split([len(words) for words in refilled])

    def _refills(self, text: str) -> list[list[str]]:
        """For each word, the text with each of its three likeliest refills."""
        mask = self._tokenizer.mask_token
        masked = [text[: word.start()] + mask + text[word.end() :] for word in _WORD.finditer(text)] or [mask]
        hidden = []
        for group in chunks(masked, 16):
            encoded: Any = self._tokenizer(group, padding=True, return_tensors="pt").to(self._model.device)
            with quick_products(self._model.device):
                hidden.append(self._model(**encoded).logits[encoded.input_ids == self._tokenizer.mask_token_id])
        tokens = map(
            self._tokenizer.convert_ids_to_tokens, self._projection(torch.cat(hidden)).topk(3).indices.tolist()
        )
        return [[each.replace(mask, token) for token in row] for each, row in zip(masked, tokens, strict=True)]
