"""The attacks by name. Each builds a `textattack.Attack` on a model wrapper."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from drr.text.attacks.library import no_compatibility_warnings, no_downloads, textattack
from drr.text.attacks.swaps import Disguise, LikeliestSwaps, MaskedWordSwap, NeighborSwap, SimilarMeaning
from drr.text.corpora import require_corpus

_recipes = textattack.attack_recipes
_searches = textattack.search_methods
_constraints = textattack.constraints


def pwws(wrapper: Any) -> Any:
    """Stock PWWS (Ren et al. 2019): WordNet synonyms, the most salient word first."""
    require_corpus("wordnet")
    with no_downloads():
        return _recipes.PWWSRen2019.build(wrapper)


def wordnet_beam(wrapper: Any) -> Any:
    """PWWS's synonyms under a beam search, which can spend a far larger query budget."""
    return _assemble(wrapper, pwws(wrapper).transformation, _searches.BeamSearch(beam_width=2))


def genetic(wrapper: Any, neighbors: Path | None = None, language_model: str = "distilbert/distilgpt2") -> Any:
    """Genetic (Alzantot et al. 2018).

    The stock recipe downloads counter-fitted vectors and Google's one-billion-word language model.
    Given a file of `neighbors`, it and `language_model` stand in for those under the same search.
    """
    if neighbors is None:
        return _recipes.GeneticAlgorithmAlzantot2018.build(wrapper)
    return _assemble(
        wrapper,
        NeighborSwap(neighbors),
        _searches.AlzantotGeneticAlgorithm(pop_size=60, max_iters=20, post_crossover_check=False),
        _constraints.overlap.MaxWordsPerturbed(max_percent=0.2),
        LikeliestSwaps(language_model, top=4),
    )


def deepwordbug(wrapper: Any) -> Any:
    """Stock DeepWordBug (Gao et al. 2018): one typo in each of the most important words."""
    return _recipes.DeepWordBugGao2018.build(wrapper)


def homoglyph(wrapper: Any) -> Any:
    """Look-alike letters and invisible characters, under DeepWordBug's search."""
    return _assemble(wrapper, Disguise(), _searches.GreedyWordSwapWIR())


def masked_lm(
    wrapper: Any,
    language_model: str = "google-bert/bert-base-uncased",
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2",
) -> Any:
    """BAE-R (Garg and Ramakrishnan 2020): words that a masked language model proposes.

    The settings are TextAttack's, with `encoder` for the Universal Sentence Encoder and no
    part-of-speech check. Some of its swaps change the meaning, as the stock recipe's do.
    """
    swap = MaskedWordSwap("bae", language_model, max_candidates=50, min_confidence=0.0)
    similar = SimilarMeaning(
        threshold=0.936338023,
        model_name=encoder,
        window_size=15,
        skip_text_shorter_than_window=True,
    )
    return _assemble(wrapper, swap, _searches.GreedyWordSwapWIR("delete"), similar)


def _assemble(wrapper: Any, swap: Any, search: Any, *constraints: Any) -> Any:
    once = _constraints.pre_transformation.RepeatModification()
    no_stop_words = _constraints.pre_transformation.StopwordModification()
    goal = textattack.goal_functions.UntargetedClassification(wrapper)
    return textattack.Attack(goal, [once, no_stop_words, *constraints], swap, search)


ATTACKS: dict[str, Callable[..., Any]] = {
    build.__name__: build for build in (pwws, wordnet_beam, genetic, deepwordbug, homoglyph, masked_lm)
}


def build(name: str, wrapper: Any, **options: Any) -> Any:
    """The attack of that name."""
    if name not in ATTACKS:
        raise ValueError(f"Unknown attack {name!r}. Choose one of: {', '.join(ATTACKS)}.")
    with no_compatibility_warnings():
        return ATTACKS[name](wrapper, **options)


def with_goal(attack: Any, goal: Any) -> Any:
    """The same attack with another goal function, and a search of its own."""
    constraints = attack.pre_transformation_constraints + attack.constraints
    return textattack.Attack(goal, constraints, attack.transformation, copy.copy(attack.search_method))
