"""Trains the character speller without labels, in three rounds. The constants were chosen by hand.

The first round uses the noisy channel alone. Each later round counts the clauses as the previous round corrected them,
which removes recurring errors from the counts and yields the confusions, and trains a ranker on injected errors.
The error rate, the prior of every confidence, is estimated as piecewise constant, since the logs may differ in quality.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.spelling.characters.clauses import ClauseBatch
from pairs.spelling.characters.confidence import compute_clause_odds, compute_confidences
from pairs.spelling.characters.confusions import adapt_confusions, count_substitutions
from pairs.spelling.characters.edits import apply_edits
from pairs.spelling.characters.error_injection import ErrorInjector, is_error_reverted
from pairs.spelling.characters.features import FeatureModels, compute_edit_features
from pairs.spelling.characters.ngrams import CountedClauses, build_ngram_table, load_general_ngrams
from pairs.spelling.characters.proposal_tables import ProposalTables, build_proposal_tables
from pairs.spelling.characters.proposals import propose_edits
from pairs.spelling.characters.ranker import TRAINING_BATCH_SIZE, CharacterRanker, TrainingExamples
from pairs.spelling.characters.resources import CharacterResources
from pairs.spelling.characters.segmentation import WordDictionary
from pairs.spelling.characters.speller import CharacterSpeller

_BATCH_SIZE = 4096  # clauses

_LOG_ODDS_GRID = np.linspace(-7, 0, 57)  # the possible error rates, as log odds
_BLOCK_SIZE = 50  # consecutive clauses that always have the same error rate
_CHANGE_PENALTY = 12.0  # nats per change of the error rate
_ERROR_PSEUDOCOUNT, _CLEAN_PSEUDOCOUNT = 2, 8  # Beta prior of a segment's error rate; it dominates in a very small log


class SelfTrainingParameters(NamedTuple):
    min_applied_confidence: float = 0.2  # for an edit to be applied before the next round counts its clause
    min_rescored_confidence: float = 0.01  # for an edit's clause to be scored again in the next round
    max_corrected_weight: int = 2  # a clause with a higher weight is counted as typed
    injection_rate: float = 0.2  # the fraction of clauses that get synthetic errors
    max_injection_counts: tuple[int, int] = (20_000, 50_000)  # clauses, in the second and in the third round


_PARAMETERS = SelfTrainingParameters()


class SelfTrainingResult(NamedTuple):
    corrections: pl.DataFrame  # see `compute_confidences`
    priors: np.ndarray  # see `estimate_error_priors`
    error_counts: pl.DataFrame  # see `count_substitutions`
    ranker: CharacterRanker


class SelfTrainer(NamedTuple):
    language: CharacterResources
    clauses: ClauseBatch
    weights: np.ndarray  # [clause] weight in the n-gram counts
    positions: np.ndarray  # [clause] position of the first occurrence in the logs
    trusted_clauses: CountedClauses  # added to the n-gram counts, but never scored
    dictionary: WordDictionary
    worker_count: int

    def run_rounds(self) -> SelfTrainingResult:
        candidates = self._run_first_round()
        edits, priors = compute_confidences(candidates, np.zeros(len(self.weights))), self._estimate_priors(candidates)
        candidates = self._run_round(edits, priors, _PARAMETERS.max_injection_counts[0])[0]
        priors = self._estimate_priors(candidates)
        edits = compute_confidences(candidates, priors)
        candidates, error_counts, ranker = self._run_round(edits, priors, _PARAMETERS.max_injection_counts[1])
        return SelfTrainingResult(compute_confidences(candidates, priors), priors, error_counts, ranker)

    def _estimate_priors(self, candidates: pl.DataFrame) -> np.ndarray:
        return estimate_error_priors(compute_clause_odds(candidates, len(self.weights)), self.positions)

    def _run_first_round(self) -> pl.DataFrame:
        models, clause_count = self._build_models(self.clauses.symbols), len(self.weights)
        tables = build_proposal_tables(self.language, models.ngram_table, self.language.load_confusions())
        speller = CharacterSpeller(self.language, models, tables, CharacterRanker.create_untrained())
        return self._generate_candidates(speller, self.clauses.symbols, np.zeros(clause_count), np.arange(clause_count))

    def _run_round(
        self, edits: pl.DataFrame, priors: np.ndarray, max_injection_count: int
    ) -> tuple[pl.DataFrame, pl.DataFrame, CharacterRanker]:
        """The new candidates, and the error counts and the ranker that produced them."""
        typed, confidence = self.clauses.symbols, pl.col("confidence")
        # A popular clause is not corrected, or it and its rare misspelling could be corrected to each other.
        is_rare = self.weights[edits["clause"]] <= _PARAMETERS.max_corrected_weight
        applied = edits.filter(confidence >= _PARAMETERS.min_applied_confidence, is_rare)
        corrected, error_counts = apply_edits(typed, applied)[0], count_substitutions(typed, applied)
        confusions = adapt_confusions(self.language, error_counts)
        # These models are built again after training, which lowers the peak memory.
        tables = build_proposal_tables(self.language, self._build_models(corrected).ngram_table, confusions)
        ranker = self._train_ranker(corrected, tables, confusions, max_injection_count)
        speller = CharacterSpeller(self.language, self._build_models(corrected), tables, ranker)
        indexes = np.unique(edits.filter(confidence >= _PARAMETERS.min_rescored_confidence)["clause"])
        return self._generate_candidates(speller, corrected, priors, indexes), error_counts, ranker

    def _train_ranker(
        self, clean_rows: np.ndarray, tables: ProposalTables, confusions: pl.DataFrame, max_injection_count: int
    ) -> CharacterRanker:
        """Injected errors are counted like real ones, so that an error that occurs twice is not taken for a word."""
        rng, typed = np.random.default_rng(0), CountedClauses(clean_rows.copy(), self.weights)
        injection_count = min(int(_PARAMETERS.injection_rate * len(clean_rows)) + 1, max_injection_count)
        sample = rng.permutation(len(clean_rows))[: 2 * injection_count]  # every second clause gets errors
        if len(sample) <= TRAINING_BATCH_SIZE:
            return CharacterRanker.create_untrained()
        injector = ErrorInjector(self.language, tables, confusions.sort("intended", maintain_order=True), rng)
        typed.rows[sample[::2]] = injector.inject_errors(clean_rows[sample[::2]])

        def build_examples(models: FeatureModels, batch: np.ndarray) -> TrainingExamples:
            counted = typed.take(sample[batch])
            edits = propose_edits(tables, counted.rows, np.ones(counted.rows.shape, bool))
            edits, features = compute_edit_features(models, counted.rows, counted, edits)
            labels = is_error_reverted(edits, counted.rows, clean_rows[sample[batch]])
            return TrainingExamples(batch[edits["clause"]], features, labels)

        batches = self._map_batches(build_examples, self._build_models(typed.rows), np.arange(len(sample)))
        return CharacterRanker.fit(TrainingExamples(*map(np.concatenate, zip(*batches, strict=True))), rng)

    def _generate_candidates(
        self, speller: CharacterSpeller, counted_rows: np.ndarray, priors: np.ndarray, indexes: np.ndarray
    ) -> pl.DataFrame:
        """Scores the clauses at `indexes`. `counted_rows` has all clauses as they were added to the n-gram table."""

        def score_batch(models: FeatureModels, batch: np.ndarray) -> pl.DataFrame:
            clauses, counted = self.clauses.take(batch), CountedClauses(counted_rows, self.weights).take(batch)
            candidates = speller._replace(models=models).generate_candidates(clauses, counted, priors[batch])
            return candidates.with_columns(clause=batch[candidates["clause"]].astype(np.int32))

        return pl.concat(self._map_batches(score_batch, speller.models, indexes))

    def _build_models(self, rows: np.ndarray) -> FeatureModels:
        ngram_table = build_ngram_table(CountedClauses(rows, self.weights), self.trusted_clauses)
        return FeatureModels(ngram_table, load_general_ngrams(self.language), self.dictionary)

    def _map_batches[T](
        self, function: Callable[[FeatureModels, np.ndarray], T], models: FeatureModels, indexes: np.ndarray
    ) -> list[T]:
        """Maps `function` over batches of `indexes`. Each thread has its own n-gram table, which scoring mutates."""
        batches = np.array_split(indexes, 1 + len(indexes) // _BATCH_SIZE)
        idle_models, worker_count = SimpleQueue[FeatureModels](), min(self.worker_count, len(batches))
        for worker_index in range(worker_count):
            idle_models.put(models._replace(ngram_table=models.ngram_table.copy()) if worker_index else models)

        def run_batch(batch: np.ndarray) -> T:
            thread_models = idle_models.get()
            try:
                return function(thread_models, batch)
            finally:
                idle_models.put(thread_models)

        with ThreadPoolExecutor(worker_count) as pool:
            return list(pool.map(run_batch, batches))


def estimate_error_priors(odds: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """[clause] the prior log odds of an error, from the likelihood ratios `odds` and the `positions` in the logs."""
    rates, block = 1 / (1 + np.exp(-_LOG_ODDS_GRID)), positions.argsort(kind="stable").argsort() // _BLOCK_SIZE
    log_likelihoods = np.stack([np.bincount(block, np.log1p(rate * (odds - 1))) for rate in rates], axis=1)
    log_prior = _ERROR_PSEUDOCOUNT * np.log(rates) + _CLEAN_PSEUDOCOUNT * np.log1p(-rates)
    return _LOG_ODDS_GRID[_decode_viterbi(log_likelihoods, log_prior - log_prior.max())][block]


def _decode_viterbi(log_likelihoods: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """[block] the best rate index, from `log_likelihoods` [block, rate] and each segment's `log_prior` [rate]."""
    scores, backpointers = log_prior, np.zeros(log_likelihoods.shape, np.uint8)
    for block, log_likelihood in enumerate(log_likelihoods):
        change_scores = scores.max() - _CHANGE_PENALTY + log_prior
        backpointers[block] = np.where(change_scores > scores, scores.argmax(), np.arange(len(scores)))
        scores = np.maximum(change_scores, scores) + log_likelihood
    path = np.full(len(log_likelihoods), scores.argmax())
    for block in range(len(path) - 1, 0, -1):
        path[block - 1] = backpointers[block, path[block]]
    return path
