"""The inputs of stage 1: the shards, the lexicon, and an error sampler that is fitted on the shards' pairs."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from pairs.config import TrainConfig
from pairs.languages import CHARACTER_LANGUAGE, WORD_LANGUAGE
from pairs.model.character_vocabulary import CharacterVocabulary
from pairs.shards.reader import ShardReader
from pairs.spelling.noise import MisspellingSampler, encode_padded
from pairs.text import letters
from pairs_trainers import distributed

MAX_SAMPLE_PAIRS = 200_000  # the maximum size of an in-memory sample of pairs; training batches are streamed
_MAX_VALIDATION_PAIRS = 2500
_MIN_VALIDATION_PAIRS = 200  # synthetic pairs are added up to this count, to limit the validation score's noise


class TrainingData:
    def __init__(self, shard_directory: Path, config: TrainConfig) -> None:
        words = pl.read_parquet(shard_directory / "lexicon.parquet")
        words = words.filter(~CHARACTER_LANGUAGE.is_used_in(pl.col("word")))
        # `needed` marks the user's words and all corrections. The most frequent other words fill the lexicon.
        lexicon_size = max(config.lexicon_size, int(words["needed"].sum()))
        words = words.sort("needed", descending=True, maintain_order=True).head(lexicon_size)
        self.lexicon = words.sort("zipf", "word", descending=[True, False]).select("word", "zipf")
        self.language, self.words = WORD_LANGUAGE, self.lexicon["word"]
        self.code_points = encode_padded(self.words)
        self.train_split, self._seed = ShardReader(shard_directory, "train"), config.seed
        self.vocabulary = CharacterVocabulary.from_words(self.words, self.language.phoneme_rules)
        self.error_sampler = MisspellingSampler.from_pairs(self.sample_pairs(), self.words, self.vocabulary.transcriber)
        self._id_by_word = {word: word_id for word_id, word in enumerate(self.words)}
        self.validation_pairs = self._read_validation_pairs(ShardReader(shard_directory, "validation"))

    def sample_pairs(self) -> pl.DataFrame:
        return self.train_split.read_sample(MAX_SAMPLE_PAIRS)

    def iter_pair_batches(self, batch_size: int) -> Iterator[pl.DataFrame]:
        return self.train_split.iter_batches(batch_size, self._seed + distributed.get_rank())

    def encode_word_pairs(self, pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The typed code points and the intended lexicon ids of the `pairs` whose correction is a lexicon word."""
        intended = np.array([self._id_by_word.get(word, -1) for word in pairs["correct"]], np.int64)
        return encode_padded(pairs["misspelled"])[intended >= 0], intended[intended >= 0]

    def create_word_sampler(
        self, frequency_power: float, length_power: float = 0
    ) -> Callable[[int, np.random.Generator], np.ndarray]:
        """A function that samples ids in proportion to frequency ** `frequency_power` * length ** `length_power`."""
        zipf = self.lexicon["zipf"].to_numpy().clip(max=6).astype(float)  # clipped, or stop words would dominate
        cdf = np.cumsum(10 ** (frequency_power * zipf) * letters.get_lengths(self.code_points) ** length_power)
        return lambda size, rng: np.searchsorted(cdf, rng.random(size) * cdf[-1])

    def _read_validation_pairs(self, split: ShardReader) -> tuple[np.ndarray, np.ndarray]:  # as `encode_word_pairs`
        rng = np.random.default_rng(self._seed)
        typed, intended = self.encode_word_pairs(split.read_sample(_MAX_VALIDATION_PAIRS))
        extra_ids = self.create_word_sampler(0.5)(max(0, _MIN_VALIDATION_PAIRS - len(intended)), rng)
        extra_typed = self.error_sampler(self.code_points[extra_ids], rng)
        return np.concatenate([typed, extra_typed]), np.concatenate([intended, extra_ids])
