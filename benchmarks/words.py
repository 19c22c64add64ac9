"""Word ranking: hit@1 / hit@10 over a fixed list of 50,164 words."""

from functools import partial

from symspellpy import Verbosity

import pairs
from benchmarks import baselines, data, models
from benchmarks.report import print_table
from pairs.api.evaluation import RankingFunction, compute_hit_rates
from pairs.model.model import Model
from pairs.workdir import TRAIN, Workdir

DATASET_NAMES = ("birkbeck_dev", "toefl", "wikipedia")


def main() -> None:
    workdir, lexicon = models.ensure_model(), data.read_lexicon()
    speller = baselines.create_symspell(3, vocabulary=lexicon)
    rankers: dict[str, RankingFunction] = {
        "pairs": create_ranker(pairs.load(workdir)),
        "symspellpy, distance 3": lambda words: [
            [match.term for match in speller.lookup(word, Verbosity.ALL)] for word in words
        ],
    }
    if baselines.HAS_ASPELL:
        rankers["Aspell, bad-spellers"] = partial(_rank_with_aspell, lexicon=set(lexicon))
    print_table("hit@1 / hit@10", {name: evaluate_ranker(rank) for name, rank in rankers.items()})
    model_directory = workdir / "model"
    model_statistics = {
        "parameters": f"{pairs.load(workdir).metadata.parameters:,}",
        "ONNX graphs, MB": sum(path.stat().st_size for path in model_directory.glob("*.onnx")) / 1e6,
        "directory, MB": sum(path.stat().st_size for path in model_directory.iterdir()) / 1e6,
        "training, s": Workdir(workdir).require_stage(TRAIN).summary["seconds"],
    }
    print_table("Model", {"default recipe": model_statistics})


def create_ranker(model: Model) -> RankingFunction:
    return lambda words: [
        [entry.text for entry in ranking] for ranking in model.suggest(words, 10, data.read_lexicon())
    ]


def evaluate_ranker(rank: RankingFunction) -> dict[str, object]:
    return {name: tuple(compute_hit_rates(rank, data.read_word_pairs(name)).values()) for name in DATASET_NAMES}


def _rank_with_aspell(words: list[str], lexicon: set[str]) -> list[list[str]]:
    suggestions = baselines.suggest_with_aspell(words, "bad-spellers")
    rankings = (dict.fromkeys(map(str.lower, suggestions.get(word, []))) for word in words)
    return [[candidate for candidate in ranking if candidate in lexicon] for ranking in rankings]
