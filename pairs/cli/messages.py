"""Summaries and hints for the user, which go to stderr."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pairs.api.arguments import Summary
from pairs.cli.options import WORKDIR_PATH

# Stage name -> summary key -> template. A template is printed if its key is "" or `summary[key]` is truthy.
# The summary keys are stored in manifests and returned by the API, so renaming one would break format version 1.
_SUMMARY_TEMPLATES = {
    "mine": {
        "": "Read {lines:,} lines with {words:,} distinct words: {candidates:,} candidates.",
        "logs": "{logs}",
        "reused": "Reused the cached counts of {reused:,} unchanged logs.",
        "half_typed": "Skipped {half_typed:,} incomplete queries.",
        "skipped": "Skipped lines: {skipped}.{skipped_lines}",
        "mended": "Repaired lines: {mended}.{mended_lines}",
    },
    "score": {"": "Kept {pairs:,} pairs.", "kinds": "By kind: {kinds}.", "dropped": "Dropped candidates: {dropped}."},
    "import": {"": "Imported {new:,} new pairs, {pairs:,} in total.", "dropped": "Dropped rows: {dropped}."},
    "negatives": {
        "": "Sharded {pairs:,} pairs: train {train:,}, validation {validation:,}, test {test:,}.",
        "with_negative": "{with_negative:,} have a hard negative.",
    },
    "nightly": {"": "Wrote {rules:,} rules to {out}, and the report to {report}."},
    "train": {"": "Trained up to stage {stages} in {seconds:,} s: {parameters:,} parameters, {words:,} words."},
    "index": {
        "": "Indexed {titles:,} titles with {words:,} distinct words, {new_words:,} of them new to the model.",
        "dropped": "Dropped rows: {dropped}.",
    },
    "finetune": {
        "": "Trained task {name!r} in {seconds:,} s: {labels:,} labels, {rows:,} rows.",
        "held_out": "On {held_out:,} held-out rows: {figures}.",
        "dropped": "Dropped {dropped:,} rows without a word or a label.",
    },
}


def print_message(message: object) -> None:
    print(message, file=sys.stderr)


def print_next_command(command: str, workdir: Path) -> None:
    option = "" if workdir == WORKDIR_PATH else f" --workdir {shlex.quote(str(workdir))}"
    print_message(f"Next: pairs {command}{option}")


def print_summary(stage: str, summary: Summary | None, next_command: str = "", workdir: Path = WORKDIR_PATH) -> None:
    print_message(format_summary(stage, summary))
    if next_command:
        print_next_command(next_command, workdir)


def format_summary(stage: str, summary: Summary | None) -> str:
    if summary is None:
        return f"{stage}: up to date."
    if stage == "eval":
        return "\n".join(_format_hit_rates(summary))
    values = {key: _format_value(value) for key, value in summary.items() if key != "logs"}
    values["figures"] = ", ".join(f"{metric} {value:.3f}" for metric, value in summary.get("figures", {}).items())
    values["logs"] = "\n".join(_format_log_layouts(summary.get("logs", {})))
    templates = [template for key, template in _SUMMARY_TEMPLATES[stage].items() if not key or summary[key]]
    return "\n".join(template.format(**values) for template in templates)


def _format_value(value: object) -> object:
    if isinstance(value, dict):
        return "; ".join(f"{name} {count:,}" for name, count in sorted(value.items(), key=lambda item: -item[1]))
    return "".join(f"\n  {line}" for line in value) if isinstance(value, list) else value


def _format_log_layouts(layout_by_log: dict[str, str]) -> Iterator[str]:
    logs_by_layout = defaultdict(list)
    for name, layout in layout_by_log.items():
        logs_by_layout[layout].append(name)
    for layout, (first_name, *other_names) in logs_by_layout.items():
        yield f"  {first_name}{f' and {len(other_names):,} more' if other_names else ''}: {layout}"


def _format_hit_rates(summary: Summary) -> Iterator[str]:
    yield f"{'':<34}hit@1  hit@10"
    for name, result in summary.items():
        yield f"{name}, {result['pairs']:,} pairs"
        for ranker, hit_rates in result["rankers"].items():
            yield f"  {ranker:<32}{hit_rates['hit@1']:.3f}   {hit_rates['hit@10']:.3f}"
