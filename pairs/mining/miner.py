"""The `mine` stage: reads logs, and writes candidates, word counts and masked sentences."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from pairs.config import MineConfig, ResourceConfig
from pairs.languages import WORD_LANGUAGE, get_language
from pairs.mining.candidate_file import write_candidates
from pairs.mining.characters.pipeline import mine_character_pairs
from pairs.mining.counting.cache import CountCache
from pairs.mining.counting.counts import CorpusCounts
from pairs.mining.counting.map_reduce import count_logs
from pairs.mining.types import MiningInput, MiningResult, UserLexicons
from pairs.mining.words.pipeline import mine_word_pairs
from pairs.spelling.error_model import EditErrorModel
from pairs.text.reasons import count_reasons
from pairs.workdir import COUNTS_DIRECTORY, MINE, Workdir


def mine_logs(logs: Sequence[Path], config: MineConfig, resources: ResourceConfig, workdir: Workdir) -> dict[str, Any]:
    if config.lang != "auto":
        get_language(config.lang)  # rejects an unknown code before the logs are read
    with workdir.write_stage(MINE, config, logs) as staging:
        cache = CountCache(workdir / COUNTS_DIRECTORY, temp_directory=staging.path)
        counts, summary = count_logs(logs, config, resources, cache)
        result = mine_candidates(counts, config, WORD_LANGUAGE.error_model, resources)
        _write_result(result, staging.path)
        words = result.words.filter(pl.col("count") > 0)
        summary |= {"words": len(words), "exempt": count_reasons(words["exempt"]), "candidates": len(result.candidates)}
        staging.summary = summary
        cache.evict_unused()
    return summary


def read_counts(logs: Sequence[Path], config: MineConfig) -> CorpusCounts:
    """Counts `logs` without a workdir."""
    with TemporaryDirectory() as directory:
        cache = CountCache(Path(directory) / COUNTS_DIRECTORY, Path(directory))
        return count_logs(logs, config, ResourceConfig(), cache)[0]


def mine_candidates(
    counts: CorpusCounts, config: MineConfig, general_model: EditErrorModel, resources: ResourceConfig | None = None
) -> MiningResult:
    lexicons = UserLexicons.from_config(config)
    inputs = MiningInput(counts, lexicons, general_model, resources or ResourceConfig(), config.lang, WORD_LANGUAGE)
    result = mine_character_pairs(inputs, mine_word_pairs(inputs))
    return result if config.lang == "auto" else result._replace(candidates=result.candidates.filter(lang=config.lang))


def _write_result(result: MiningResult, directory: Path) -> None:
    write_candidates(result.candidates, directory / "candidates.parquet")
    for name, table in (("words", result.words), ("sentences", result.lines.select("text", "count", "user_sketch"))):
        table.write_parquet(directory / f"{name}.parquet", compression="lz4", statistics=False)
    for name, artifact in result.artifacts.items():
        (directory / name).mkdir()
        if artifact:
            artifact.save(directory / name)
