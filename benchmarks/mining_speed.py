"""Run time and memory of `mine` plus `score` against baseline scripts, on the irc log and a generated 1 GB log."""

import gzip
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import orjson
from spellchecker import SpellChecker

from benchmarks import data
from benchmarks.report import print_table
from benchmarks.timing import PAIRS_EXECUTABLE, measure_process
from pairs.io.outputs import write_atomically

_WORD_COUNT_SCRIPT = """
import sys, polars as pl
words = pl.scan_ndjson(sys.argv[1]).select(pl.col("text").str.to_lowercase().str.extract_all("[a-z']+")).explode("text")
words.group_by("text").len().collect(engine="streaming")
"""
_SPELLCHECKER_SAMPLE_SIZE = 60


def main() -> None:
    data.WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    irc_log, workdir = data.WORK_DIRECTORY / "irc.jsonl", data.WORK_DIRECTORY / "speed"
    large_log = generate_large_log(1000)
    irc_log.write_bytes(gzip.decompress(data.get_log_path("irc").read_bytes()))
    rows: dict[str, dict[str, object]] = {}
    for name, log, run_count in (("irc, 28 MB", irc_log, 5), ("1 GB", large_log, 3)):
        runs = []
        for _ in range(run_count):
            shutil.rmtree(workdir, ignore_errors=True)
            mine = measure_process(PAIRS_EXECUTABLE, "mine", log, "--workdir", workdir)
            score = measure_process(PAIRS_EXECUTABLE, "score", "--workdir", workdir)
            script = measure_process(sys.executable, data.TOOLS_DIRECTORY / "symspell_script.py", log)
            polars_run = measure_process(sys.executable, "-c", _WORD_COUNT_SCRIPT, log)
            peak_mb = max(mine.peak_mb, score.peak_mb)
            runs.append((mine.seconds + score.seconds, peak_mb, script.seconds, polars_run.seconds))
        pairs_seconds, peak_mb, script_seconds, polars_seconds = map(statistics.median, zip(*runs, strict=True))
        rescore = measure_process(PAIRS_EXECUTABLE, "score", "--min-conf", "0.9", "--workdir", workdir)
        rows[name] = {
            "pairs, s": pairs_seconds,
            "peak MB": peak_mb,
            "SymSpell script, s": script_seconds,
            "speedup over SymSpell script": script_seconds / pairs_seconds,
            "speedup over Polars word count": polars_seconds / pairs_seconds,
            "new threshold, s": rescore.seconds,
        }
        if log == irc_log:
            rows[name]["speedup over pyspellchecker"] = _estimate_pyspellchecker_seconds(irc_log) / pairs_seconds
    print_table("Median of runs", rows)


def generate_large_log(megabytes: int) -> Path:
    """Recombined chat lines with new random typos, so that the vocabulary keeps growing."""
    if not (path := data.WORK_DIRECTORY / f"big-{megabytes}.jsonl").exists():
        with write_atomically(path) as file:
            subprocess.run(
                [sys.executable, data.TOOLS_DIRECTORY / "big_log.py", str(megabytes), "1"], stdout=file, check=True
            )
    return path


def _estimate_pyspellchecker_seconds(log: Path) -> float:
    """The time to generate candidates for every unknown word, extrapolated from an evenly spaced sample."""
    lines = (orjson.loads(line)["text"].lower() for line in log.read_bytes().splitlines())
    checker = SpellChecker()
    word_counts = Counter(word for line in lines for word in re.findall("[a-z']{3,32}", line))
    unknown_words = sorted(checker.unknown(word_counts))
    sample, start_time = unknown_words[:: len(unknown_words) // _SPELLCHECKER_SAMPLE_SIZE], time.perf_counter()
    for word in sample:
        checker.candidates(word)
    return (time.perf_counter() - start_time) * len(unknown_words) / len(sample)
