"""The output records of the `predict` command."""

from collections.abc import Iterator
from pathlib import Path

from pairs.errors import PairsError
from pairs.io.sentences import read_sentences
from pairs.io.tables import iter_text_batches
from pairs.tasks.classifier import Classifier
from pairs.tasks.sentences import tokenize_sentences
from pairs.tasks.tagger import Tagger

_BATCH_SIZE = 4096  # the number of rows that are converted to Python lists at a time


def predict_file(task: Classifier | Tagger, path: Path | None, encoding: str, unsure_below: float) -> Iterator[dict]:
    """Yields one record per input row. Reads stdin if `path` is None."""
    if isinstance(task, Classifier):
        for texts in iter_text_batches(path, encoding):
            for label, score in task.predict(texts, unsure_below):
                yield {"label": label, "score": round(score, 4)}
    elif unsure_below:
        raise PairsError("--unsure-below does not apply to a tagger, which returns no scores. Omit it.")
    elif path and (table := read_sentences(path, encoding)) is not None:
        for batch in table.iter_slices(_BATCH_SIZE):
            yield from ({"tags": tags} for tags in task.predict(batch["tokens"].to_list()))
    else:  # untokenized input: the records include the tokens that the tags refer to
        for rows in map(tokenize_sentences, iter_text_batches(path, encoding)):
            yield from ({"tokens": row, "tags": tags} for row, tags in zip(rows, task.predict(rows), strict=True))
