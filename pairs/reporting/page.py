"""Renders the report. The template escapes every value, and its content security policy allows only `table.js`."""

import base64
import hashlib
from pathlib import Path

import jinja2
import polars as pl

from pairs.reporting import statistics
from pairs.rules.export_history import write_tracked_file
from pairs.rules.queries import read_sampled_lines
from pairs.rules.replay import OUTCOME_DESCRIPTIONS, replay_rules
from pairs.rules.review import PrecisionEstimate
from pairs.rules.selection import RuleSelection
from pairs.scoring.decisions import read_decisions
from pairs.text.reasons import count_reasons
from pairs.version import __version__
from pairs.workdir import MINE, Workdir

_TEMPLATE_DIRECTORY = Path(__file__).parent
_TABLE_COLUMNS = ("misspelled", "correct", "count", pl.col("confidence").cast(float).round(3), "error_type", "reason")
_MAX_TABLE_ROWS = 50_000  # this many rows take about 4 MB, which a mobile browser loads without delay


def write_report(selection: RuleSelection, workdir: Workdir, path: Path) -> None:
    pairs, lines = statistics.build_pair_table(selection, workdir), read_sampled_lines(workdir)
    manifest = workdir.get_manifest(MINE)
    script, style = ((_TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8") for name in ("table.js", "report.css"))
    page = _load_template().render(
        version=__version__,
        mining_summary=manifest and manifest.summary,
        selection=selection,
        pair_count=len(pairs),
        typo_rate=manifest and statistics.compute_typo_rate(pairs, lines, manifest.config["sample_bytes"]),
        precision=PrecisionEstimate.from_decisions(read_decisions(workdir)),
        top_typos=statistics.select_top_typos(pairs, lines),
        replay=replay_rules(selection, workdir) if manifest and selection.catalog else None,
        outcome_descriptions=OUTCOME_DESCRIPTIONS,
        confidence_bins=statistics.compute_confidence_histogram(workdir),
        error_counts=count_reasons(pairs["error_type"]),
        drop_counts=statistics.collect_drop_counts(selection, workdir),
        table_rows=pairs.head(_MAX_TABLE_ROWS).select(_TABLE_COLUMNS).rows(),
        model=statistics.summarize_model(workdir),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_tracked_file(path, page, workdir)


def _load_template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters["format_value"] = format
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("report.html")
