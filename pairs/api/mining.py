"""The stages from logs to pairs and training shards."""

from typing import TYPE_CHECKING

from pairs.api.arguments import PathLike, PathPatterns, Summary, expand_paths, open_workdir, resolve_log_paths
from pairs.config import DEFAULT_ENCODING, DEFAULT_WORKDIR, override_config
from pairs.config.mining import MineConfig, NegativesConfig, ResourceConfig, ScoreConfig, ScorerName

if TYPE_CHECKING:
    from pairs.rules.explanation import Explanation


def mine(
    logs: PathPatterns,
    workdir: PathLike = DEFAULT_WORKDIR,
    *,
    field: str | None = None,
    catalog: PathLike | None = None,
    lexicon: PathLike | None = None,
    protect: PathLike | None = None,
    lang: str | None = None,
    user_field: str | None = None,
    session_field: str | None = None,
    time_field: str | None = None,
    count_field: str | None = None,
    encoding: str | None = None,
    max_lost: float | None = None,
    memory: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Find candidate pairs in logs, and compute their features. A log may also be a directory, or `-` for stdin."""
    from pairs.mining.miner import mine_logs

    config = override_config(MineConfig(), catalog=catalog, lexicon=lexicon, protect=protect, encoding=encoding)
    config = override_config(config, field=field, user_field=user_field, session_field=session_field)
    config = override_config(config, time_field=time_field, count_field=count_field, max_lost=max_lost, lang=lang)
    resources = override_config(ResourceConfig(), memory=memory, workers=workers, scheduler=scheduler)
    return mine_logs(resolve_log_paths(logs, workdir), config, resources, open_workdir(workdir))


def score(
    workdir: PathLike = DEFAULT_WORKDIR, *, min_conf: float | None = None, scorer: ScorerName | None = None
) -> Summary:
    """Score the candidates, and write the accepted pairs to `pairs.parquet`. `min_conf` is the confidence threshold."""
    from pairs.scoring.scorer import score_candidates

    return score_candidates(override_config(ScoreConfig(), min_conf=min_conf, scorer=scorer), open_workdir(workdir))


def explain(word: str, workdir: PathLike = DEFAULT_WORKDIR) -> "Explanation":
    """Explain why `word` did or did not become the misspelling of a pair."""
    from pairs.rules.explanation import explain_word

    return explain_word(word, open_workdir(workdir))


def import_pairs(
    files: PathPatterns, workdir: PathLike = DEFAULT_WORKDIR, *, encoding: str = DEFAULT_ENCODING
) -> Summary:
    """Add known pairs, from tables with the columns `misspelled` and `correct`."""
    from pairs.shards import importer

    return importer.import_pairs(expand_paths(files), open_workdir(workdir), encoding)


def negatives(workdir: PathLike = DEFAULT_WORKDIR, *, per_pair: int | None = None, seed: int | None = None) -> Summary:
    """Write all pairs with their hard negatives to `shards/`."""
    from pairs.shards.writer import write_shards

    return write_shards(override_config(NegativesConfig(), per_pair=per_pair, seed=seed), open_workdir(workdir))
