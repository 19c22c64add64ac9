"""Viterbi decoding of CRF scores to tags, and of tags to entities in the schemes BIO, IOB1, BIOES, BMES and BILOU."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pairs.model import layout
from pairs.tasks.metadata import Label

OUTSIDE_TAG = "O"
INNER_PREFIXES = ("I", "M", "E", "L")  # a tag with one of these prefixes continues an entity
_FINAL_PREFIXES = ("E", "L", "S", "U")  # a tag with one of these prefixes ends an entity
_TAG_PATTERN = re.compile("(?:([BIMELSU])[-_]|([BI])$)?(.*)", re.DOTALL)


class Entity(NamedTuple):
    start: int  # token index
    end: int  # exclusive
    entity_type: str


@cache
def parse_tag(tag: Label) -> tuple[str, str]:
    """Splits `tag` into (prefix, entity type). A tag without a prefix gets "I", but "O" gives ("O", "O")."""
    prefix, bare_prefix, entity_type = _TAG_PATTERN.fullmatch(str(tag)).groups()  # type: ignore[union-attr]
    return (OUTSIDE_TAG, OUTSIDE_TAG) if tag == OUTSIDE_TAG else (prefix or bare_prefix or "I", entity_type)


def extract_entities(tags: Iterable[Label]) -> list[Entity]:
    """As in the CoNLL evaluation, an inner tag starts a new entity unless an entity of the same type is open."""
    entities: list[Entity] = []
    open_type = None
    for index, (prefix, entity_type) in enumerate(map(parse_tag, tags)):
        if prefix in INNER_PREFIXES and entity_type == open_type:
            entities[-1] = entities[-1]._replace(end=index + 1)
        elif prefix != OUTSIDE_TAG:
            entities.append(Entity(index, index + 1, entity_type))
        open_type = None if prefix in (OUTSIDE_TAG, *_FINAL_PREFIXES) else entity_type
    return entities


def compute_entity_f1(predicted_tags: Iterable[Sequence[Label]], expected_tags: Iterable[Sequence[Label]]) -> float:
    """An entity is a true positive only if its start, end and type all match."""
    predicted = {(row, entity) for row, tags in enumerate(predicted_tags) for entity in extract_entities(tags)}
    expected = {(row, entity) for row, tags in enumerate(expected_tags) for entity in extract_entities(tags)}
    return 2 * len(predicted & expected) / max(len(predicted) + len(expected), 1)


def decode_tags(scores: np.ndarray, line_index: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """[token] the tag ids on the Viterbi path. `scores` is [token, tag]; for `transitions`, see `TaggerMetadata`."""
    tag_ids = np.zeros(len(line_index), np.int64)
    incoming = np.ascontiguousarray(transitions[:-1, :-1].T)  # [tag, previous tag]
    for _, indices in layout.bucket_lines(line_index):
        best_scores, backpointers = transitions[-1, :-1] + scores[indices[:, 0]], []  # [sentence, last tag]
        for column in indices.T[1:]:
            path_scores, is_token = best_scores[:, None] + incoming, column[:, None] >= 0
            backpointers.append(np.where(is_token, path_scores.argmax(axis=2), np.arange(len(incoming))))
            best_scores = np.where(is_token, path_scores.max(axis=2) + scores[column], best_scores)
        path = [(best_scores + transitions[:-1, -1]).argmax(axis=1)]
        for backpointer in reversed(backpointers):
            path.append(backpointer[np.arange(len(indices)), path[-1]])
        tag_ids[indices[indices >= 0]] = np.column_stack(path[::-1])[indices >= 0]
    return tag_ids
