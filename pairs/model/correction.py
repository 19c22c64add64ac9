"""The result of correcting a line: the replaced spans, with every other character unchanged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
import regex

from pairs.config.spelling import CORRECTION_THRESHOLDS
from pairs.text.scripts import HAN, HAN_PATTERN, has_han

_WORD_PATTERN = regex.compile(rf"(?V1)[\p{{L}}--{HAN}]+")
_PLACEHOLDER = "，"  # hides a character from the word corrector, and separates the words around it
_MIN_PROSE_WORD_COUNT = 4  # fewer words among Han characters are mostly brands and titles; chosen by hand


class Span(NamedTuple):
    start: int  # character offsets in the text as typed
    end: int  # exclusive; equal to `start` for an insertion
    typed: str
    fix: str
    confidence: float


@dataclass(frozen=True)
class Correction:
    text: str
    spans: list[Span]


def apply_corrections(text: str, spans: list[Span]) -> str:
    """`spans` must be disjoint and sorted by `start`."""
    parts, offset = [], 0
    for span in spans:
        parts += [text[offset : span.start], span.fix]
        offset = span.end
    return "".join(parts) + text[offset:]


def restore_case(correction: str, typed: str) -> str:
    """`correction` with the capitalization and the apostrophe style of `typed`."""
    correction = correction.replace("'", "’") if "’" in typed else correction
    if typed.isupper() and len(typed) > 1:
        return correction.upper()
    return correction[0].upper() + correction[1:] if typed[0].isupper() else correction


def merge_corrections(
    texts: list[str], character_spans: pl.DataFrame, correct_words: Callable[[list[str]], list[Correction]]
) -> list[Correction]:
    """Applies the character corrector's disjoint spans, and runs `correct_words` on the letters outside them.

    `character_spans` has line index, start, end, replacement and confidence. A null replacement only masks its span.
    """
    spans: list[list[Span]] = [[] for _ in texts]
    remainders = [HAN_PATTERN.sub(_PLACEHOLDER, text) for text in texts]
    for index, start, end, replacement, confidence in character_spans.rows():
        remainders[index] = remainders[index][:start] + _PLACEHOLDER * (end - start) + remainders[index][end:]
        if replacement is not None:
            spans[index].append(Span(start, end, texts[index][start:end], replacement, confidence))
    min_confidence = CORRECTION_THRESHOLDS.min_mixed_script_confidence
    indexes = [index for index, text in enumerate(remainders) if _WORD_PATTERN.search(text)]
    for index, correction in zip(indexes, correct_words([remainders[index] for index in indexes]), strict=True):
        is_prose = not has_han(texts[index]) or len(_WORD_PATTERN.findall(texts[index])) >= _MIN_PROSE_WORD_COUNT
        # A brand is often several words without spaces (airpodspro), so words are split only in prose.
        for span in correction.spans:
            if is_prose or (span.confidence >= min_confidence and " " not in span.fix):
                spans[index].append(span)
    ordered = zip(texts, map(sorted, spans), strict=True)
    return [Correction(apply_corrections(text, line_spans), line_spans) for text, line_spans in ordered]
