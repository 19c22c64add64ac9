"""Hard constraints: the reasons to exclude a pair from the rules, whatever its confidence."""

import polars as pl

from pairs.rules import terms
from pairs.rules.catalog import Catalog
from pairs.scoring import decisions
from pairs.scoring.known_pairs import is_typed_more_frequent
from pairs.text.kinds import IS_NON_WORD_ERROR
from pairs.text.reasons import select_first_reason
from pairs.workdir import MINE, Workdir

_FREQUENT_WORD_REASON = "more frequent in the logs than its correction"
IS_LIKELY_TYPO = IS_NON_WORD_ERROR & pl.col("reason").ne_missing(_FREQUENT_WORD_REASON)  # on `RuleSelection` rows


def read_log_words(workdir: Workdir) -> pl.DataFrame:
    """`words.parquet`, or no rows if nothing was mined. `given` marks the words of the user's catalogue and lists."""
    schema = {"word": str, "count": int, "support": float, "given": bool, "protected": bool, "exempt": str}
    return pl.read_parquet(workdir / "words.parquet") if workdir.get_manifest(MINE) else pl.DataFrame(schema=schema)


def read_rejected_words(workdir: Workdir) -> pl.Series:
    return decisions.get_rejected_words(decisions.read_decisions(workdir))


def flag_violations(pairs: pl.DataFrame, misspellings: pl.Series, catalog: Catalog | None, workdir: Workdir) -> pl.Expr:
    """The first constraint that each row of `pairs` violates, or null. `misspellings` are the likely mined typos."""
    sides, typed, origin = pl.col("misspelled", "correct"), pl.col("typed"), pl.col("origin")
    is_mined, words = origin == "mined", read_log_words(workdir)
    mined_typos = terms.find_phrases(pl.col("intended"), pairs.filter(is_mined)["typed"], overlapping=True)
    user_pairs = pairs.filter(~is_mined, IS_NON_WORD_ERROR)
    user_targets = user_pairs.select(mined_typos.explode(empty_as_null=False))["intended"]
    protected = terms.extract_terms(words.filter("protected")["word"])
    rejected = terms.extract_terms(read_rejected_words(workdir))
    if catalog is None and (manifest := workdir.get_manifest(MINE)) and manifest.config["catalog"]:
        # The catalogue file is missing. One row of all the recorded words matches every query that had a hit in it.
        catalog = Catalog(words.filter("given")["word"].str.join(" "))
    in_catalog = pl.lit(catalog.count_hits(pairs["typed"]) > 0 if catalog else False)
    violations = {
        "has no letter or digit": ~pl.all_horizontal(sides.str.contains(r"[\p{L}\p{Nd}]")),
        _FREQUENT_WORD_REASON: (origin == "imported") & IS_NON_WORD_ERROR & is_typed_more_frequent(words, misspellings),
        "contains a stop word": pl.any_horizontal(terms.has_stop_word(sides)),
        "has several corrections": IS_NON_WORD_ERROR & (IS_NON_WORD_ERROR.sum().over("misspelled") > 1),
        "contains a protected word": terms.has_any_phrase(typed, protected),
        "contains a rejected word": is_mined & terms.has_any_phrase(typed, rejected),
        "the correction of a user-supplied pair": is_mined & IS_NON_WORD_ERROR & typed.is_in(user_targets.implode()),
        # If the typed terms alone have no hit, neither has any query that contains them, so the rule breaks none.
        "the catalogue has the typed form": (origin != "reviewed") & IS_NON_WORD_ERROR & in_catalog,
    }
    return select_first_reason(violations)


def flag_chained_rules(rules: pl.DataFrame) -> pl.Expr:
    """A rejection reason for each row whose `correct` is matched by one of `rules`, and null for the other rows."""
    rules = rules.filter(IS_NON_WORD_ERROR)
    patterns = rules.filter(pl.col("typed") != pl.col("intended"))["typed"]  # e-mail and e mail have the same terms
    is_chained = pl.col("correct").is_in(rules["misspelled"].implode())
    is_chained |= terms.has_any_phrase(pl.col("intended"), patterns)
    return select_first_reason({"the correction would be corrected again": is_chained})
