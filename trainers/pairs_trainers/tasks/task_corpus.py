"""A task's texts as input to the front end: a lexicon extended with the task's words, and synthetic spelling errors."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.random import Generator

from pairs.config import FinetuneConfig
from pairs.languages import CHARACTER_LANGUAGE
from pairs.model.correction import Span, apply_corrections, restore_case
from pairs.model.lexicon import Lexicon
from pairs.model.model import Model
from pairs.model.tokenization import tokenize_texts
from pairs.model.word_encoder import WordEncoder
from pairs.spelling.characters import symbols
from pairs.spelling.noise import MisspellingSampler
from pairs.text import tokens
from pairs_trainers.data.hanzi import HanziErrorSampler
from pairs_trainers.data.noisy_text import NoisyBatch, NoisyCorpus, select_word_corrections
from pairs_trainers.tasks.datasets import TaskDataset

# Chosen by hand. The task's word frequencies get half of `_MAX_TASK_WEIGHT` at `_HALF_WEIGHT_TOKEN_COUNT` tokens.
_MAX_TASK_WEIGHT, _HALF_WEIGHT_TOKEN_COUNT = 0.9, 5000
_MIN_OCCURRENCE_COUNT = 3  # a task word with fewer occurrences is not added to the lexicon
_CHARACTERS_PER_ERROR, _MAX_ERROR_COUNT = 15, 60_000  # determine the size of the pool of synthetic misspellings


class TaskCorpus[D: TaskDataset]:
    def __init__(self, model: Model, dataset: D, config: FinetuneConfig) -> None:
        encoder, texts = model.encoder.word_encoder, dataset.texts.gather(dataset.train_rows)
        self.dataset, self._texts, self._has_noise = dataset, dataset.texts.to_list(), config.noise
        has_han_encoder = encoder.hanzi_encoder is not None
        self.is_mostly_han = has_han_encoder and len(CHARACTER_LANGUAGE.select_texts(texts)) > len(texts) / 2
        corrections = select_word_corrections(model.pairs, encoder.lexicon)
        self.lexicon = _build_task_lexicon(encoder, texts, corrections)
        lexicon_words = encoder.lexicon.words.tolist()
        sampler = MisspellingSampler.from_pairs(model.pairs, lexicon_words, encoder.vocabulary.transcriber)
        error_count = min(int(texts.str.len_chars().sum()) // _CHARACTERS_PER_ERROR, _MAX_ERROR_COUNT) * config.noise
        self.hanzi_sampler = HanziErrorSampler.from_model(model, config.seed)
        task_encoder = encoder.replace_lexicon(self.lexicon)
        self.noisy_corpus = NoisyCorpus(
            dataset.texts, corrections, task_encoder, sampler, error_count, config.seed, self.hanzi_sampler
        )
        self._words, self._vocabulary = tokenize_texts(self._texts), np.array(self.noisy_corpus.words, object)
        self._original_words = np.array(self._words.types.word, object)[self._words.type_index]

    def sample_batch(self, rows: np.ndarray, rng: Generator | None, rare_words_start: int | None = None) -> NoisyBatch:
        """`NoisyCorpus.sample_batch`, without errors if `config.noise` is false."""
        return self.noisy_corpus.sample_batch(rows, rng if self._has_noise else None, rare_words_start)

    def find_error_spans(self, rows: np.ndarray, batch: NoisyBatch) -> list[list[Span]]:
        """For each of `rows`, the spans that transform the row's original text into its noisy text in `batch`."""
        spans: list[list[Span]] = [[] for _ in rows]
        positions = np.arange(len(batch.line_index)) - batch.line_index.searchsorted(batch.line_index)
        corpus_indices = self._words.line_index.searchsorted(rows)[batch.line_index] + positions
        typed, is_han = self._vocabulary[batch.typed], batch.symbols >= symbols.FIRST_HAN
        typed[is_han] = symbols.decode_rows(batch.symbols[is_han, None]).to_list()
        for index in np.flatnonzero(typed != self._original_words[corpus_indices]):
            start, end = self._words.start[corpus_indices[index]], self._words.end[corpus_indices[index]]
            original = self._texts[rows[batch.line_index[index]]][start:end]
            spans[batch.line_index[index]].append(Span(start, end, original, restore_case(typed[index], original), 1))
        return spans

    def inject_errors(self, rows: np.ndarray, rng: Generator) -> list[str]:
        spans = self.find_error_spans(rows, self.sample_batch(rows, rng))
        return list(map(apply_corrections, self.dataset.get_texts(rows), spans, strict=True))


def _build_task_lexicon(encoder: WordEncoder, texts: pl.Series, corrections: dict[str, str]) -> Lexicon:
    """The lexicon of `encoder` plus the frequent words of `texts`, with interpolated lexicon and task frequencies."""
    words = tokens.count_words(texts).filter(~pl.col("word").is_in(list(corrections))).sort("word")
    new_words = words.filter(encoder.lexicon.get_ids(words["word"]) < 0, pl.col("count") >= _MIN_OCCURRENCE_COUNT)
    lexicon = encoder.lexicon + encoder.build_lexicon(new_words["word"].to_list())
    word_ids, counts = lexicon.get_ids(words["word"]), np.zeros(len(lexicon.words))
    counts[word_ids[word_ids >= 0]] = words["count"].to_numpy()[word_ids >= 0]
    weight = _MAX_TASK_WEIGHT * counts.sum() / (counts.sum() + _HALF_WEIGHT_TOKEN_COUNT)
    frequency_per_billion = (1 - weight) * 10**lexicon.zipf + weight * 1e9 * counts / max(counts.sum(), 1)
    return replace(lexicon, zipf=np.log10(frequency_per_billion).clip(max=7).astype(np.float32))
