"""Reads the sentences, accepted pairs, protected words and character speller that earlier stages wrote."""

from pathlib import Path

import polars as pl

from pairs.languages import CHARACTER_LANGUAGE
from pairs.languages.characters import has_character_model
from pairs.scoring.decisions import get_rejected_words, read_decisions
from pairs.text import tokens
from pairs.workdir import CHARACTER_MODEL, MINE, Workdir

_MAX_LINE_COUNT = 400_000


def read_log_sentences(workdir: Workdir) -> pl.Series:
    """The first `_MAX_LINE_COUNT` lines with two consecutive letters: a random sample, as the file is in hash order."""
    if workdir.get_manifest(MINE) is None:
        return pl.Series([], dtype=pl.String)
    text = pl.col("text").str.replace_all(tokens.MASK, "", literal=True)
    lines = pl.scan_parquet(workdir / "sentences.parquet").select(text).filter(pl.col("text").str.contains(r"\p{L}{2}"))
    return lines.head(_MAX_LINE_COUNT).collect()["text"]


def correct_lines(lines: pl.Series, corrections: dict[str, str]) -> list[str]:
    token = pl.element()
    corrected = tokens.normalize_text(token).replace_strict(corrections, default=token, return_dtype=pl.String)
    return pl.select(tokens.split_tokens(pl.lit(lines)).list.eval(corrected).list.join("")).to_series().to_list()


def has_character_speller(workdir: Workdir) -> bool:
    return workdir.get_manifest(MINE) is not None and has_character_model(workdir / CHARACTER_MODEL)


def save_character_speller(workdir: Workdir, output_directory: Path) -> None:
    """Copies the mined character speller. Without one, writes a dictionary-based speller if there are Han pairs."""
    pairs, is_mined = read_accepted_pairs(workdir, CHARACTER_LANGUAGE.code), has_character_speller(workdir)
    if is_mined or len(pairs):
        from pairs.spelling.characters.state import CharacterSpellerState as State

        state = State.load(workdir / CHARACTER_MODEL) if is_mined else State.create_untrained()
        output_directory.mkdir()
        state.save(output_directory)
        state.select_shared_pairs(pairs).write_parquet(output_directory / "pairs.parquet")


def read_accepted_pairs(workdir: Workdir, language_code: str) -> pl.DataFrame:
    pairs = pl.scan_parquet(workdir / "shards" / "*" / "*.parquet").filter(lang=language_code)
    return pairs.select("misspelled", "correct", "kind", "confidence").sort("misspelled", "correct").collect()


def read_protected_words(workdir: Workdir) -> pl.DataFrame:
    """The words that the user has protected, or rejected in review."""
    words = [get_rejected_words(read_decisions(workdir)).to_frame("word")]
    if workdir.get_manifest(MINE):
        words.append(pl.scan_parquet(workdir / "words.parquet").filter("protected").select("word").collect())
    return pl.concat(words)
