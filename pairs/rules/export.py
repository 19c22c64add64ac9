"""`export`: the rules, or a dictionary of valid words, as a file for another tool."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from pairs.config.rules import ListFormat
from pairs.languages import WORD_LANGUAGE
from pairs.languages.lexicon import IS_VALID_WORD
from pairs.mining.user_sketches import MIN_SUPPORT
from pairs.rules.constraints import IS_LIKELY_TYPO, read_log_words, read_rejected_words
from pairs.rules.export_history import record_stdout_export, write_tracked_file
from pairs.rules.formats import RULE_COLUMNS, RULE_SERIALIZERS, join_lines
from pairs.rules.selection import RuleSelection
from pairs.text import tokens
from pairs.workdir import Workdir


@dataclass(frozen=True)
class ExportResult:
    count: int
    unit: str
    text: str = ""  # empty for the formats that are only written to disk
    rules: pl.DataFrame = field(default_factory=pl.DataFrame)  # empty unless `unit` is "rules"
    retained_count: int = 0  # rules below the threshold that are retained because they reached it at an earlier export
    exclusion_counts: dict[str, int] = field(default_factory=dict)  # the number of excluded pairs, by reason

    def __str__(self) -> str:
        lines = [f"Exported {self.count:,} {self.unit}."]
        if self.retained_count:
            lines.append(f"{self.retained_count:,} are below the threshold, and retained from an earlier export.")
        return "\n".join(lines + [f"Excluded {count:,}: {reason}." for reason, count in self.exclusion_counts.items()])


def export_list(format: ListFormat, selection: RuleSelection, workdir: Workdir, path: Path | None) -> ExportResult:
    if format == "symspell":
        words = _build_symspell_dictionary(selection, workdir)
        result = ExportResult(len(words), "valid words", join_lines(f"{word} {count}" for word, count in words.rows()))
    else:
        selection = selection.exclude_rules(RULE_SERIALIZERS[format].exclusion_reason)
        rules = selection.rules.select(RULE_COLUMNS)
        text = RULE_SERIALIZERS[format].serialize(rules)
        retained_count = len(rules.filter(pl.col("confidence") < selection.rule_threshold))
        result = ExportResult(len(rules), "rules", text, rules, retained_count, selection.count_exclusions())
    if path:
        write_tracked_file(path, result.text, workdir)
    else:
        record_stdout_export(result.text, workdir)
    selection.save_peak_confidences(workdir)
    return result


def _build_symspell_dictionary(selection: RuleSelection, workdir: Workdir) -> pl.DataFrame:
    """`word` and `count`, by descending count. SymSpell corrects every unlisted word, so the filter is permissive."""
    word, log_words = pl.col("word"), read_log_words(workdir)
    in_lexicon = word.is_in(WORD_LANGUAGE.lexicon.filter(IS_VALID_WORD)["word"].implode())
    valid_words = log_words.filter(pl.col("given") | (pl.col("support") >= MIN_SUPPORT) | in_lexicon)["word"]
    valid_phrases = pl.concat([selection.rules["correct"], read_rejected_words(workdir)])
    words = pl.concat([valid_words, valid_phrases.str.split(" ").explode(empty_as_null=False)]).to_frame("word")
    words = words.filter(~word.is_in(selection.candidates.filter(IS_LIKELY_TYPO)["misspelled"].implode()))
    # Misspellings in the catalogue are listed too, or the queries that match them would break.
    catalog_words = tokens.count_words(selection.catalog.texts if selection.catalog else valid_phrases.clear())
    counts = pl.concat([log_words.select(word, "count"), catalog_words], how="vertical_relaxed").group_by(word).sum()
    words = pl.concat([words, catalog_words.select(word)]).unique().join(counts, on="word", how="left")
    words = words.with_columns(pl.col("count").fill_null(1).clip(lower_bound=1))
    return words.sort("count", "word", descending=[True, False])
