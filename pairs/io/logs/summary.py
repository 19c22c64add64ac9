"""Summarizes the used, skipped and repaired rows of all logs, and enforces `max_lost`."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from pairs.errors import PairsError
from pairs.io.logs.log import Log
from pairs.io.row_errors import MAX_EXAMPLE_LINES, REPAIRED_ERRORS, UNRECOVERABLE_ERRORS, RowError, RowErrorStats
from pairs.io.streams import ENCODING_HINT

type LogReadResult = tuple[Log, int, RowErrorStats]  # (log, usable row count, error statistics)

_HINTS = {
    RowError.INVALID_ENCODING: ENCODING_HINT,
    RowError.RENAMED_FIELD: "Split the log where the field's name changes, or choose one name with --field.",
}
_EXPECTED_ERRORS = (RowError.NOT_A_SEARCH, RowError.NOT_USER_TURN, RowError.DUPLICATE)  # no examples; not in the total


def summarize_logs(results: Sequence[LogReadResult], max_lost: float) -> dict[str, Any]:
    counts = sum((Counter(stats.counts) for _, _, stats in results), Counter())
    skip_reasons = [error for error in RowError if counts[error] and error not in REPAIRED_ERRORS]
    used_count = sum(row_count for _, row_count, _ in results)
    lost_count = sum(counts[error] for error in UNRECOVERABLE_ERRORS)
    total_count = used_count + sum(counts[error] for error in skip_reasons if error not in _EXPECTED_ERRORS)
    if lost_count > max_lost * total_count:
        top_error = max(UNRECOVERABLE_ERRORS, key=counts.__getitem__)
        raise PairsError(
            f"{lost_count:,} of {total_count:,} rows ({lost_count / total_count:.0%}) are malformed, and the limit is "
            f"{max_lost:.0%}. The most frequent error is at {_format_examples(results, [top_error])[0]}. "
            f"{_HINTS.get(top_error, 'Correct the logs.')} To mine the other rows anyway, raise --max-lost."
        )
    examples = _format_examples(results, [RowError.TRUNCATED])  # first, because any number of rows may be missing
    examples += _format_examples(results, set(UNRECOVERABLE_ERRORS) - {RowError.TRUNCATED})
    examples += _format_examples(results, set(skip_reasons) - {*UNRECOVERABLE_ERRORS, *_EXPECTED_ERRORS})
    return {
        "logs": {log.file.name: str(log) for log, _, _ in results},
        "lines": used_count,
        "skipped": {error.value: counts[error] for error in skip_reasons},
        "skipped_lines": examples[:MAX_EXAMPLE_LINES],
        "mended": {error.value: counts[error] for error in REPAIRED_ERRORS if counts[error]},
        "mended_lines": _format_examples(results, REPAIRED_ERRORS),
    }


def _format_examples(results: Sequence[LogReadResult], errors: Collection[RowError]) -> list[str]:
    return [
        f"{log.file.name}:{line}: {error}"
        for log, _, stats in results
        for line, error in sorted((line, error) for error in errors for line in stats.lines.get(error, []))
    ][:MAX_EXAMPLE_LINES]
