"""Lines as word ids, with precomputed misspellings so that error injection is a table lookup."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from pairs.model import context_features
from pairs.model.hanzi import EmbeddingMixture, encode_han_tokens, is_non_han
from pairs.model.lexicon import Lexicon
from pairs.model.sentence_encoder import CANDIDATE_COUNT
from pairs.model.tokenization import tokenize_texts
from pairs.model.word_encoder import WordEncoder
from pairs.spelling.noise import MisspellingSampler, encode_padded
from pairs.text import letters
from pairs.text.lookups import expand_ranges
from pairs_trainers.data.hanzi import HanziErrorSampler

_ERROR_RATES = (0.0, 0.03, 0.1, 0.3)  # error probabilities per word; each line samples one rate. Chosen by hand.
_RARE_WORD_RATE = 0.05  # the probability that `sample_batch` replaces a word with a rare word; chosen by hand


class NoisyBatch(NamedTuple):
    """One entry per token of a batch of lines."""

    line_index: np.ndarray  # the index of the token's line in the batch
    typed: np.ndarray  # indexes into `NoisyCorpus.words`, which starts with the lexicon
    intended: np.ndarray  # indexes into `NoisyCorpus.words`
    features: np.ndarray  # [token, TOKEN_FEATURE_COUNT]
    neighbor_ids: np.ndarray  # [token, 2] the likeliest lexicon ids of the previous and the next token, or -1 if none
    symbols: np.ndarray  # Han characters with their injected errors, which `typed` does not have
    hanzi_mixture: EmbeddingMixture | None  # the weighted lexicon entries that represent `symbols`


class NoisyCorpus:
    def __init__(
        self,
        texts: pl.Series,
        corrections: dict[str, str],
        encoder: WordEncoder,
        sampler: MisspellingSampler,
        error_count: int,
        seed: int,
        hanzi_sampler: HanziErrorSampler | None = None,
    ) -> None:
        """`corrections` maps the misspellings in `texts` to their words. Without `hanzi_sampler`, Han characters get
        neither errors nor corrections, which is several times faster. Misspellings are sampled for `error_count` corpus
        words and for `error_count // 8` random lexicon words. In `lexicon_ids`, -1 marks a word outside the lexicon.
        """
        self.lexicon = lexicon = encoder.lexicon
        rng, batch = np.random.default_rng(seed), tokenize_texts(texts.to_list())
        tokens = batch.to_frame().with_columns(intended=pl.col("word").replace(corrections))
        other_words = lexicon.language.lexical_features.list_other_words(lexicon.words.tolist())
        alphabetic_words = lexicon.words[is_non_han(lexicon.words.tolist())]
        random_words = pl.Series(rng.choice(alphabetic_words, error_count // 8).tolist(), dtype=pl.String)
        rare_words = pl.concat([random_words, other_words[rng.integers(len(other_words), size=error_count // 16)]])
        intended = pl.concat([_sample_corpus_words(tokens["intended"], lexicon, error_count, rng), random_words])
        typed = pl.Series(letters.from_code_points(sampler(encode_padded(intended), rng)), dtype=pl.String)
        synthetic_errors = pl.DataFrame({"intended": intended, "word": typed})
        errors = pl.concat([synthetic_errors, _select_common_misspellings(corrections, lexicon)])
        added_words = pl.concat([errors["word"], rare_words]).to_frame("word").with_columns(is_word=True)
        types = pl.concat([tokens.select("word", "is_word"), added_words]).unique("word", keep="first").sort("word")
        self._build_vocabulary(types, encoder)
        self._symbols, self._hanzi_encoder = encode_han_tokens(self.words), encoder.hanzi_encoder
        self._hanzi_sampler = hanzi_sampler
        id_by_word = {word: word_id for word_id, word in enumerate(self.words)}
        self._typed, self._intended, self._rare_word_ids, error_ids, target_ids = (
            np.array([id_by_word[word] for word in column.to_list()], np.int64)
            for column in (tokens["word"], tokens["intended"], rare_words, errors["word"], errors["intended"])
        )
        self._case_features, self._is_adjacent = context_features.compute_case_features(batch), batch.is_adjacent
        self._line_offsets = np.searchsorted(tokens["line"].to_numpy(), np.arange(len(texts) + 1))
        order = np.argsort(target_ids, kind="stable")
        self._error_ids = error_ids[order]
        self._error_offsets = np.searchsorted(target_ids[order], np.arange(len(self.words) + 1))  # by intended word

    def __len__(self) -> int:
        return len(self._line_offsets) - 1

    def sample_batch(self, rows: np.ndarray, rng: Generator | None, rare_words_start: int | None = None) -> NoisyBatch:
        """The lines at `rows`, with injected errors unless `rng` is None.

        In the lines with `line_index >= rare_words_start`, some words are replaced with rare words and names. Otherwise
        a detector that is trained on a narrow domain classifies every unexpected word as an error.
        """
        line_index, positions = expand_ranges(self._line_offsets[rows], np.diff(self._line_offsets)[rows])
        typed, intended = self._typed[positions], self._intended[positions]
        if rng is not None:
            if rare_words_start is not None and len(self._rare_word_ids):
                is_replaced = (line_index >= rare_words_start) & (rng.random(len(line_index)) < _RARE_WORD_RATE)
                typed[is_replaced] = intended[is_replaced] = rng.choice(self._rare_word_ids, is_replaced.sum())
            start, end = self._error_offsets[intended], self._error_offsets[intended + 1]
            is_error = _sample_error_mask(line_index, len(rows), rng) & (end > start)
            typed[is_error] = self._error_ids[rng.integers(start[is_error], end[is_error])]
        word_features, case_features = self._word_features[typed], self._case_features[positions]
        features = context_features.compute_line_features(word_features, case_features, line_index)
        neighbor_ids = context_features.get_neighbor_ids(self._likeliest_ids[typed], self._is_adjacent[positions])
        symbols, mixture = self._symbols[intended], None
        if self._hanzi_sampler and rng is not None:
            symbols = self._hanzi_sampler(symbols, _sample_error_mask(line_index, len(rows), rng), rng)
        if self._hanzi_encoder:
            mixture = self._hanzi_encoder.compute_mixture(symbols, line_index, self._hanzi_sampler is not None)
        return NoisyBatch(line_index, typed, intended, features, neighbor_ids, symbols, mixture)

    def find_used_word_ids(self, rows: np.ndarray) -> np.ndarray:
        """The lexicon ids whose semantic embeddings the lines at `rows` use."""
        batch = self.sample_batch(rows, None)
        word_ids = np.union1d(batch.intended, batch.hanzi_mixture.word_id if batch.hanzi_mixture else batch.intended)
        return word_ids[word_ids < len(self.lexicon.words)]

    def _build_vocabulary(self, types: pl.DataFrame, encoder: WordEncoder) -> None:
        """Assigns ids, and scores each `word` of `types`. `score_indices` maps an id to its `candidate_scores` row."""
        words, is_word, lexicon_size = types["word"].to_list(), types["is_word"].to_numpy(), len(self.lexicon.words)
        get_features = encoder.language.lexical_features.get_features
        self.candidate_scores = encoder.score_candidates(words, CANDIDATE_COUNT, get_features(words), is_word)
        lexicon_ids = self.lexicon.get_ids(words)
        is_unknown = lexicon_ids < 0
        self.words = [*self.lexicon.words.tolist(), *types["word"].filter(is_unknown)]
        self.lexicon_ids = np.pad(np.arange(lexicon_size), (0, len(self.words) - lexicon_size), constant_values=-1)
        self.score_indices = np.zeros(len(self.words), np.int64)
        word_ids = np.where(is_unknown, lexicon_size + is_unknown.cumsum() - 1, lexicon_ids)
        self.score_indices[word_ids] = np.arange(len(words))
        self.is_alphabetic = is_non_han(self.words)
        vocabulary = self.words, self.lexicon_ids, get_features(self.words)
        self.is_suspected = context_features.is_suspected_misspelling(*vocabulary, self.is_alphabetic)
        unknown_scores = self.candidate_scores.take(is_unknown)
        self._word_features, self._likeliest_ids = context_features.compute_word_features(*vocabulary, unknown_scores)


def select_word_corrections(pairs: pl.DataFrame, lexicon: Lexicon) -> dict[str, str]:
    typos = pairs.filter(lexicon.get_ids(pairs["correct"]) >= 0, pl.col("kind") == "typo")
    return dict(typos.select("misspelled", "correct").rows())


def _sample_error_mask(line_index: np.ndarray, line_count: int, rng: Generator) -> np.ndarray:
    return rng.random(len(line_index)) < rng.choice(_ERROR_RATES, line_count)[line_index]


def _sample_corpus_words(intended: pl.Series, lexicon: Lexicon, size: int, rng: Generator) -> pl.Series:
    """Samples `size` alphabetic lexicon words from the tokens `intended`, in proportion to frequency ** 0.6."""
    counts = intended.value_counts().sort("intended")
    is_alphabetic = pl.col("intended").str.contains(f"^[{lexicon.language.alphabet.letters}']{{2,}}$")
    counts = counts.filter(lexicon.get_ids(counts["intended"]) >= 0, is_alphabetic)
    weights = counts["count"].to_numpy() ** 0.6
    rows = rng.choice(len(counts), size, p=weights / weights.sum()) if len(counts) else np.zeros(0, int)
    return counts["intended"].gather(rows)


def _select_common_misspellings(corrections: dict[str, str], lexicon: Lexicon) -> pl.DataFrame:
    """The misspellings with a general Zipf frequency above 0, so the detector learns that such words can be errors."""
    columns = [list(corrections.values()), list(corrections)]
    pairs = pl.DataFrame(columns, {"intended": pl.String, "word": pl.String}, orient="col")
    return pairs.filter(lexicon.language.lexical_features.get_zipf(pairs["word"]) > 0)
