"""The front end's output for a backbone: the corrections of each text, and a vector for each corrected word."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from pairs.model.correction import Span, apply_corrections
from pairs.model.hanzi import encode_han_tokens
from pairs.model.model import Model
from pairs.model.sentence_encoder import EncodedBatch, SentenceEncoder
from pairs.model.word_encoder import softmax
from pairs.spelling.characters import symbols

_MIN_PROBABILITY = 0.5  # offensive and Han corrections with a lower probability are ignored; chosen by hand


class TextCorrections(NamedTuple):
    spans: list[Span]
    vectors: dict[int, np.ndarray]  # keyed by `Span.start`; a vector's norm is the word's error probability


class CorrectedText(NamedTuple):
    text: str
    span_vectors: list[tuple[int, int, np.ndarray]]  # (start, exclusive end in `text`, vector) per correction


def find_text_corrections(model: Model | None, texts: list[str]) -> list[TextCorrections]:
    if model is None:
        return [TextCorrections([], {}) for _ in texts]
    encoder, encoded = model.encoder, model.encoder.encode_texts(texts)
    words, vectors, p_error = encoded.tokens, encoder.modulate_vectors(encoded), encoded.p_error.copy()
    spans = [correction.spans for correction in model.task_corrector(texts, encoded)]
    overrides = [*_iter_offensive_corrections(encoder, encoded), *_iter_han_corrections(encoder, encoded)]
    for index, correction, probability in overrides:
        line_index, start, end = words.line_index[index], words.start[index], words.end[index]
        p_error[index] = max(p_error[index], probability)
        spans[line_index] = [span for span in spans[line_index] if not span.start <= start < span.end]
        spans[line_index].append(Span(start, end, texts[line_index][start:end], correction, probability))
    vectors *= p_error[:, None] / np.linalg.norm(vectors, axis=1, keepdims=True)
    index_of = {key: i for i, key in enumerate(zip(words.line_index.tolist(), words.start.tolist(), strict=True))}
    return [
        TextCorrections(sorted(text_spans), {span.start: vectors[index_of[row, span.start]] for span in text_spans})
        for row, text_spans in enumerate(spans)
    ]


def build_corrected_text(text: str, corrections: TextCorrections) -> CorrectedText:
    shift, span_vectors = 0, []
    for span in corrections.spans:
        span_vectors.append((span.start + shift, span.start + shift + len(span.fix), corrections.vectors[span.start]))
        shift += len(span.fix) - len(span.typed)
    return CorrectedText(apply_corrections(text, corrections.spans), span_vectors)


def _iter_offensive_corrections(encoder: SentenceEncoder, encoded: EncodedBatch) -> Iterator[tuple[int, str, float]]:
    """Yields (word index, correction, probability) for offensive corrections, which `Model.correct` penalizes."""
    if len(indices := np.flatnonzero((encoded.word_ids < 0) & (encoded.p_error >= _MIN_PROBABILITY))):
        scores = encoder.score_in_context(encoded, indices)
        probabilities = softmax(scores.logits)[:, :-2]  # only the columns of lexicon candidates
        words = encoder.word_encoder.lexicon.words[scores.word_ids[np.arange(len(indices)), probabilities.argmax(1)]]
        table = pl.DataFrame({"index": indices, "correction": words.tolist(), "probability": probabilities.max(1)})
        is_offensive = encoder.word_encoder.language.morphology.is_offensive(pl.col("correction"))
        yield from table.filter(is_offensive, pl.col("probability") >= _MIN_PROBABILITY).rows()


def _iter_han_corrections(encoder: SentenceEncoder, encoded: EncodedBatch) -> Iterator[tuple[int, str, float]]:
    if (hanzi_encoder := encoder.word_encoder.hanzi_encoder) and len(encoded.word_ids):
        typed = encode_han_tokens(encoded.tokens.types.word)[encoded.tokens.type_index]
        candidates, probabilities = hanzi_encoder.predict_candidates(typed, encoded.tokens.line_index)
        indices = np.flatnonzero((candidates[:, 0] != typed) & (probabilities[:, 0] >= _MIN_PROBABILITY))
        yield from zip(indices, symbols.decode_rows(candidates[indices, :1]), probabilities[indices, 0], strict=True)
