"""Ablation of each network component and each source of pairs, in short runs with equal step counts."""

from functools import partial

import numpy as np
from msgspec.structs import replace

import pairs
from benchmarks import data, models, sentences, words
from benchmarks.report import print_table
from benchmarks.timing import time_call
from pairs.config import NetworkConfig
from pairs.config.recipes import Recipe, read_recipe
from pairs.model.model import Model


def main() -> None:
    quick_recipe = read_recipe("quick")

    def override_recipe(**settings: object) -> Recipe:
        return replace(quick_recipe, train=replace(quick_recipe.train, **settings))

    create_stage_1_recipe = partial(override_recipe, teacher="")
    skip_gram, frozen = NetworkConfig(ngram_init=True), NetworkConfig(ngram_init=True, freeze_characters=True)
    baseline = models.ensure_model("quick", quick_recipe)
    workdirs = {
        "full model": baseline,
        "skip-gram character vectors": models.ensure_model("ngrams", create_stage_1_recipe(network=skip_gram)),
        "skip-gram character vectors, frozen": models.ensure_model("frozen", create_stage_1_recipe(network=frozen)),
        "no hard negatives": models.ensure_model("no-negatives", create_stage_1_recipe(hard_negatives=False)),
        "mined pairs only": models.ensure_model("mined-only", create_stage_1_recipe(), use_birkbeck=False),
        "Birkbeck's pairs only": models.ensure_model("no-mined", create_stage_1_recipe(), logs=()),
    }
    rows = {name: words.evaluate_ranker(words.create_ranker(pairs.load(workdir))) for name, workdir in workdirs.items()}
    rows["no edit encoder"] = words.evaluate_ranker(partial(_retrieve_candidates, pairs.load(baseline)))
    print_table("Stage 1", rows)

    no_modulator_recipe = override_recipe(network=NetworkConfig(bypass_below=2))  # above every probability
    stage_2_rows = {
        "full model": _evaluate_embeddings(pairs.load(baseline)),
        "no bypass": _evaluate_embeddings(pairs.load(baseline), bypass_below=0),
        "no modulator": _evaluate_embeddings(pairs.load(models.ensure_model("no-modulator", no_modulator_recipe))),
    }
    print_table("Stage 2", stage_2_rows)


def _retrieve_candidates(model: Model, typed: list[str]) -> list[list[str]]:
    """The top 10 candidates for each word by orthographic embedding, without reranking."""
    encoder = model.encoder.word_encoder
    benchmark_encoder, candidates = encoder.replace_lexicon(encoder.build_lexicon(data.read_lexicon())), []
    for batch in np.array_split(encoder.score_as_typed(typed).orthographic, 20):
        candidates += benchmark_encoder.lexicon.words[benchmark_encoder.retriever(batch, np.array([10]))[0]].tolist()
    return candidates


def _evaluate_embeddings(model: Model, bypass_below: float | None = None) -> dict[str, object]:
    if bypass_below is not None:
        model.encoder.bypass_below = bypass_below
    clean, noisy = (data.read_dataset(f"tasks/banking77/{split}")["text"].to_list() for split in ("test", "test_typos"))
    cosine = (model.embed(clean) * model.embed(noisy)).sum(axis=1).mean()
    throughput = len(clean) / time_call(model.embed, clean)
    metrics = {"cosine, clean to typos": float(cosine), "lines/s, warm": throughput}
    return sentences.evaluate_similarity(model.embed) | metrics
