"""The character-level stage of `mine`. Character errors cross word boundaries, so the stage works on whole lines."""

import polars as pl

from pairs.errors import PairsError
from pairs.languages import CHARACTER_LANGUAGE
from pairs.mining.counting import workers
from pairs.mining.types import MiningInput, MiningResult
from pairs.mining.user_sketches import MIN_SUPPORT, anonymize_single_user, compute_support
from pairs.workdir import CHARACTER_MODEL

# Most large logs contain a few lines with Han characters, which do not justify loading the speller.
_MIN_LINE_FRACTION, _SUFFICIENT_LINE_COUNT = 0.01, 1000  # reaching either one is enough
_USER_WORD_FLAGS = ("given", "protected")  # stored columns of words.parquet; `given` marks every word from the user
_BASE_BYTES, _BYTES_PER_BYTE = 1100 * 10**6, 45  # the speller's memory is base + factor * bytes of text
_THREAD_BYTES_PER_BYTE = 20  # additional memory per byte of text, for each thread after the second


def mine_character_pairs(inputs: MiningInput, result: MiningResult) -> MiningResult:
    """The word miner's `result`, extended with the character-level candidates, words and speller state."""
    language, word, count = CHARACTER_LANGUAGE, pl.col("word"), pl.col("count")
    titles, lexicon_words, protected = map(language.select_texts, inputs.user_lexicons)
    user_words = pl.concat([lexicon_words, protected]).unique().sort()
    user_rows = user_words.to_frame("word").with_columns(given=True, protected=word.is_in(protected.implode()))
    line_count = len(language.select_texts(result.lines["text"]))
    is_detected = line_count > 0 and line_count >= min(_SUFFICIENT_LINE_COUNT, _MIN_LINE_FRACTION * len(result.lines))
    if not (is_detected if inputs.lang == "auto" else inputs.lang == language.code):
        words = _merge_words(result.words, user_rows) if len(user_rows) else result.words
        return result._replace(words=words, artifacts={CHARACTER_MODEL: None})
    if not line_count:
        raise PairsError(f"These logs contain no {language.name}. Omit --lang {language.code}.")

    from pairs.mining.characters.miner import mine_clauses  # imports Numba

    lines = result.lines.with_columns(user_sketch=anonymize_single_user(pl.col("user_sketch")))
    lines = lines.with_columns(support=compute_support(count, pl.col("user_sketch")))
    han_lines = lines.filter(language.is_used_in(pl.col("text")))
    mined = mine_clauses(language, han_lines, user_words, titles, _get_thread_count(inputs, han_lines["text"], titles))
    result = _exempt_romanized_words(result, (lines if 2 * len(han_lines) > len(lines) else han_lines)["text"])
    candidates = pl.concat([result.candidates, mined.candidates], how="diagonal_relaxed").cast(result.candidates.schema)
    support = pl.when("is_shared").then(count).otherwise(count.clip(upper_bound=MIN_SUPPORT - 1))
    mined_words = mined.words.filter(word.str.len_chars() > 1).select(word, count, support=support)
    words = _merge_words(result.words, mined_words, user_rows)
    return result._replace(candidates=candidates, words=words, artifacts={CHARACTER_MODEL: mined.speller_state})


def _get_thread_count(inputs: MiningInput, *texts: pl.Series) -> int:
    """The maximum thread count within the memory budget. Raises `PairsError` if the speller exceeds the budget."""
    text_bytes = sum(int(series.str.len_bytes().sum()) for series in texts)
    required_bytes = _BASE_BYTES + _BYTES_PER_BYTE * text_bytes
    reason = f"These logs contain {text_bytes / 1e6:.1f} MB of distinct {CHARACTER_LANGUAGE.name} lines"
    workers.check_memory_budget(required_bytes, inputs.resources, reason)
    spare_bytes = max(workers.get_memory_budget(inputs.resources) - required_bytes, 0)
    return min(workers.get_worker_count(inputs.resources), 2 + spare_bytes // (_THREAD_BYTES_PER_BYTE * text_bytes))


def _exempt_romanized_words(result: MiningResult, lines: pl.Series) -> MiningResult:
    """A Latin word of `lines` that parses as syllables is not a misspelling in the word language."""
    word = pl.col("word")
    latin_words = lines.str.to_lowercase().str.extract_all("[a-z']+").explode(empty_as_null=False).unique()
    romanized = latin_words.to_frame("word").filter(CHARACTER_LANGUAGE.is_romanized(word))["word"].implode()
    exempt = pl.coalesce("exempt", pl.when(word.is_in(romanized)).then(pl.lit("pinyin")))  # a stored value
    candidates = result.candidates.filter(~pl.col("misspelled").is_in(romanized))
    return result._replace(candidates=candidates, words=result.words.with_columns(exempt=exempt))


def _merge_words(words: pl.DataFrame, *added: pl.DataFrame) -> pl.DataFrame:
    """The non-Han rows of `words`, followed by one row for each Han word in `words` or `added`."""
    is_han = CHARACTER_LANGUAGE.is_used_in(pl.col("word"))
    # The word miner flags each character of a user's word, but the flags apply only to the whole word.
    unflagged = words.with_columns(pl.lit(False).alias(name) for name in _USER_WORD_FLAGS)
    groups = pl.concat([unflagged, *added], how="diagonal_relaxed").filter(is_han).group_by("word")
    merged = groups.agg(pl.col("count", "support").sum(), pl.col(_USER_WORD_FLAGS).any()).sort("word")
    exempt = pl.when("protected").then(pl.lit("protected")).when("given").then(pl.lit("in the lexicon"))
    return pl.concat([words.filter(~is_han), merged.with_columns(exempt=exempt).cast(words.schema)], how="diagonal")
