"""The pinyin of characters and words, and the parsing of typed pinyin. An apostrophe marks a syllable boundary."""

import re
import unicodedata
from collections import Counter
from functools import cache, lru_cache

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from pairs.languages.zh import lexicon
from pairs.spelling.characters import symbols
from pairs.text.edits import compute_edit_distances

_MIN_FRACTION = 0.02  # a pronunciation with a lower `fraction` is dropped as archaic; chosen by hand
_ACCENT_MERGERS = ((r"^([zcs])h", "$1"), (r"^[nr]", "l"), (r"^f", "h"), (r"ng$", "n"), (r"v", "u"))
_COMMON_WORD_ZIPF = 3.5  # a dictionary word this common is not read as pinyin, unless it is a single syllable
_MAX_PARSE_COUNT = 64  # the number of parses is exponential in the number of syllables


@lexicon.cache_table("pronunciations")
def load_pronunciations() -> pl.DataFrame:
    """`character`, `symbol`, `syllable`, and `fraction`, an estimate of P(syllable | character), highest first.

    `toned` is the primary pronunciation, which is the first that pypinyin lists, with its tone mark.
    """
    from pypinyin.phrases_dict import phrases_dict
    from pypinyin.pinyin_dict import pinyin_dict

    # pypinyin lists archaic pronunciations too, so a secondary one counts only where phrases use it.
    zipfs = dict(lexicon.load_lexicon().select("word", "zipf").rows())
    weights: Counter[tuple[str, str]] = Counter()
    for phrase, readings in phrases_dict.items():
        for character, (toned, *_) in zip(phrase, readings, strict=True):
            weights[character, toned] += 2 ** zipfs.get(phrase, 0)
    primary = [(chr(code_point), readings.split(",")[0]) for code_point, readings in pinyin_dict.items()]
    rows = [(character, _strip_tone(toned), weight, False) for (character, toned), weight in weights.items()]
    rows += [(character, _strip_tone(toned), 1, True) for character, toned in primary]
    table = pl.DataFrame(rows, ["character", "syllable", "weight", "is_primary"], orient="row")
    table = table.group_by("character", "syllable").agg(pl.col("weight").sum(), pl.col("is_primary").any())
    # The primary pronunciation has a minimum fraction, however few phrases use it.
    fraction = 0.7 * pl.col("weight") / pl.col("weight").sum().over("character") + 0.3 * pl.col("is_primary")
    table = table.select("character", "syllable", fraction=fraction.cast(pl.Float32))
    table = table.filter(pl.col("fraction") >= _MIN_FRACTION, pl.col("syllable").str.contains("[aeiouv]"))
    table = table.join(pl.DataFrame(primary, ["character", "toned"], orient="row"), on="character")
    table = table.join(lexicon.load_characters().select("character", "symbol"), on="character")
    return table.sort("symbol", "fraction", "syllable", descending=[False, True, False])


@cache
def load_phonetic_ids() -> np.ndarray:
    """[2, symbol] the id of the likeliest syllable, before and after `_ACCENT_MERGERS`; 0 without a pronunciation."""
    rows, ids = load_pronunciations().unique("symbol", keep="first"), np.zeros((2, symbols.SYMBOL_COUNT), np.int32)
    ids[:, rows["symbol"]] = [rows["syllable"].rank("dense"), _merge_accents(rows["syllable"]).rank("dense")]
    return ids


def transcribe_words(words: pl.Series) -> pl.Series:
    """Each word in pinyin. Letters are unchanged."""
    return _replace_with_pinyin(words, _load_phrase_pinyin())


def compute_phonetic_distances(typed: pl.Series, intended: pl.Series) -> pl.Series:
    """The normalized edit distance of the pinyin, by phrase or by character, whichever is lower: 因乐 equals 音乐."""
    words, distances = pl.select(lexicon.to_simplified(pl.lit(pl.concat([typed, intended])))).to_series(), []
    for pinyin in (transcribe_words(words), _replace_with_pinyin(words, _load_character_pinyin())):
        first, second = pinyin[: len(typed)], pinyin[len(typed) :]
        lengths = np.maximum(first.str.len_chars().to_numpy(), second.str.len_chars().to_numpy())
        distances.append(compute_edit_distances(first, second) / lengths.clip(min=1))
    return pl.Series(np.minimum(*distances), dtype=pl.Float32)


def find_similar_syllables() -> pl.DataFrame:
    """`syllable` and `typed_syllable` at edit distance 1, or merged by an accent (`is_accent`: zh and z, n and l)."""
    syllables = load_pronunciations()["syllable"].unique().sort()
    texts, merged = syllables.to_list(), _merge_accents(syllables).to_list()
    distances, is_accent = cdist(texts, texts, scorer=OSA.distance), np.equal.outer(merged, merged)
    first, second = np.nonzero((distances == 1) | is_accent & (distances > 0))
    return pl.select(syllable=syllables[first], typed_syllable=syllables[second], is_accent=is_accent[first, second])


def is_pinyin(word: pl.Expr, max_syllables: int | None = None) -> pl.Expr:
    """Whether `word` consists of 1 to `max_syllables` syllables. None means no limit."""
    return word.str.contains(f"^(?:(?:{'|'.join(sorted(load_syllable_symbols()))})'?){{1,{max_syllables or ''}}}$")


@lru_cache(maxsize=100_000)
def parse_syllables(letters: str, max_syllables: int) -> list[tuple[str, ...]]:
    """The segmentations of `letters` into at most `max_syllables` parts: the `_MAX_PARSE_COUNT` shortest first."""
    if not letters or not max_syllables:
        return [] if letters else [()]
    parses = (
        (letters[:end], *rest)
        for end in range(1, len(letters) + 1)
        if letters[:end] in load_syllable_symbols()
        for rest in parse_syllables(letters[end:].removeprefix("'"), max_syllables - 1)
    )
    return sorted(parses, key=len)[:_MAX_PARSE_COUNT]


@lru_cache(maxsize=1024)
def get_syllable_characters(syllable: str) -> list[str]:
    """The characters pronounced `syllable`, including the rare ones, unlike `load_syllable_symbols`."""
    return load_pronunciations().filter(syllable=syllable)["character"].to_list()


@cache
def load_syllable_symbols() -> dict[str, np.ndarray]:
    common = load_pronunciations().join(lexicon.load_common_characters(), on="symbol", how="semi")
    groups = common.group_by("syllable").agg(pl.col("symbol").sort())
    return {syllable: np.array(ids) for syllable, ids in groups.rows()}


@cache
def load_homograph_zipfs() -> dict[str, float]:
    """The Zipf frequency of each word that is also pinyin (nike); infinite for a common one of 2+ syllables (mini)."""
    from pairs.languages import WORD_LANGUAGE  # the registry imports this module

    word = pl.col("word")
    words = WORD_LANGUAGE.lexicon.filter(is_pinyin(word, symbols.MAX_ORDER))
    is_common = pl.col("known") & (pl.col("zipf") >= _COMMON_WORD_ZIPF) & ~word.is_in(list(load_syllable_symbols()))
    return dict(words.select(word, pl.when(is_common).then(np.inf).otherwise("zipf")).rows())


def _replace_with_pinyin(words: pl.Series, table: pl.DataFrame) -> pl.Series:
    return words.str.replace_many(table["word"].to_list(), table["pinyin"].to_list(), leftmost=True)


@cache
def _load_character_pinyin() -> pl.DataFrame:
    return load_pronunciations().unique("character", keep="first").select(word="character", pinyin="syllable")


@cache
def _load_phrase_pinyin() -> pl.DataFrame:
    """The phrases in which a character has other than its likeliest syllable, longest first, then the characters."""

    def build_table() -> pl.DataFrame:
        from pypinyin.phrases_dict import phrases_dict

        pinyin = ["".join(_strip_tone(toned) for toned, *_ in readings) for readings in phrases_dict.values()]
        phrases = pl.DataFrame({"word": list(phrases_dict), "pinyin": pinyin})
        irregular = phrases.filter(_replace_with_pinyin(phrases["word"], _load_character_pinyin()) != pl.col("pinyin"))
        return irregular.sort(pl.col("word").str.len_chars(), "word", descending=True)

    return pl.concat([lexicon.table_cache("phrases", build_table), _load_character_pinyin()])


def _merge_accents(syllables: pl.Series) -> pl.Series:
    for pattern, replacement in _ACCENT_MERGERS:
        syllables = syllables.str.replace(pattern, replacement)
    return syllables


def _strip_tone(toned: str) -> str:
    """The syllable as it is typed, with v for ü."""
    return re.sub("[^a-z]", "", unicodedata.normalize("NFD", toned).replace("u\u0308", "v"))
