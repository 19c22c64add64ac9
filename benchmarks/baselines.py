"""Baseline spell checkers in their typical configurations."""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterable
from importlib.resources import files

from symspellpy import SymSpell, Verbosity

WORD_PATTERN = re.compile(r"\b[A-Za-z]+(?:'[A-Za-z]+)?\b")
HAS_ASPELL = shutil.which("aspell") is not None


def create_symspell(max_edit_distance: int = 2, vocabulary: Iterable[str] | None = None) -> SymSpell:
    """A speller for `vocabulary` (default: symspellpy's frequency list). Words not in that list get a count of 1."""
    lines = (files("symspellpy") / "frequency_dictionary_en_82_765.txt").read_text(encoding="utf-8-sig").splitlines()
    counts = {word: int(count) for word, count in map(str.split, lines)}
    speller = SymSpell(max_edit_distance)
    for word in vocabulary or counts:
        speller.create_dictionary_entry(word, counts.get(word, 1))
    return speller


def correct_with_symspell(speller: SymSpell, words: Iterable[str]) -> dict[str, str]:
    unknown_words = (word for word in words if len(word) > 2 and word.lower() not in speller.words)
    return {word: matches[0].term for word in unknown_words if (matches := speller.lookup(word.lower(), Verbosity.TOP))}


def suggest_with_aspell(words: Iterable[str], mode: str = "normal") -> dict[str, list[str]]:
    """The suggestions for each word that is not in Aspell's dictionary."""
    command = ["aspell", "-a", "--lang=en", f"--sug-mode={mode}"]
    stdin = "".join(f"^{word}\n" for word in words)  # `^` keeps a word from being parsed as a command
    stdout = subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout
    matches = re.findall(r"^& (\S+) \d+ \d+: (.*)$", stdout, re.MULTILINE)
    return {word: suggestions.split(", ") for word, suggestions in matches}


def correct_with_aspell(words: Iterable[str]) -> dict[str, str]:
    return {word: suggestions[0] for word, suggestions in suggest_with_aspell(words).items()}


def read_codespell_pairs() -> dict[str, str]:
    lines = (files("codespell_lib") / "data" / "dictionary.txt").read_text(encoding="utf-8").splitlines()
    return {word: corrections.split(",")[0] for word, corrections in (line.split("->") for line in lines)}


def correct_texts(texts: list[str], find_corrections: Callable[[Iterable[str]], dict[str, str]]) -> list[str]:
    corrections = find_corrections({word for text in texts for word in WORD_PATTERN.findall(text)})
    return [WORD_PATTERN.sub(lambda match: corrections.get(match[0], match[0]), text) for text in texts]
