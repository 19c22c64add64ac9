"""`Morphology` recognises valid forms that resemble misspellings. `SearchTerms` maps equivalent forms to one term."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

_MIN_STEM_LENGTH = 4


@dataclass(frozen=True)
class Morphology:
    """Affixes and `stop_words` are alternatives separated by `|`."""

    prefixes: str
    productive_prefixes: str  # prefixes that combine with any common word
    negating_prefixes: str  # prefixes that reverse or change the meaning
    suffixes: str
    inflection_endings: str
    silent_ending: str  # the ending that a stem drops before a suffix
    is_inflection: Callable[[pl.Expr, pl.Expr], pl.Expr]  # whether the first word is a regular form of the second
    unit_pattern: str  # sizes, units and specifications, where one letter distinguishes products: xxl, mcg
    offensive_pattern: str
    clitics: tuple[str, ...]  # word endings that tokenised text has as separate tokens
    stop_words: str  # words that search engines remove by default

    def list_possible_stems(self, word: pl.Expr) -> list[pl.Expr]:
        """`word` without a prefix, and without a suffix. The results need not be words."""
        stem = word.str.replace(f"^(.{{3,}}?)({self.suffixes})$", "${1}")
        return [word.str.replace(f"^({self.prefixes})(.{{4,}})$", "${2}"), stem, stem + self.silent_ending]

    def stem_word(self, word: pl.Expr) -> pl.Expr:
        """An approximate stem, which the inflections of one word share."""
        return word.str.replace(f"^(.{{3,}}?)({self.inflection_endings})$", "${1}")

    def strip_productive_prefix(self, word: pl.Expr) -> pl.Expr:
        """`word` without its productive prefix, or null if it has none or fewer than 4 letters would remain."""
        return word.str.extract(f"^(?:{self.productive_prefixes})(.{{4,}})$")

    def is_prefix_dropped(self, word: pl.Expr, correction: pl.Expr) -> pl.Expr:
        """Whether `correction` drops a negating prefix of `word`: unmount to mount, unsented to scented."""
        prefix, initial = word.str.extract(f"^({self.negating_prefixes})...."), correction.str.head(1)
        starts_after_prefix = (initial == word.str.strip_prefix(prefix).str.head(1)) & (initial != word.str.head(1))
        return (starts_after_prefix & (correction.str.len_chars() < word.str.len_chars())).fill_null(False)

    def is_unit(self, word: pl.Expr) -> pl.Expr:
        return word.str.contains(self.unit_pattern)

    def is_offensive(self, word: pl.Expr) -> pl.Expr:
        return word.str.contains(self.offensive_pattern)


@dataclass(frozen=True)
class SearchTerms:
    plural_rules: Mapping[str, str]  # pattern of an ending -> replacement; the first match applies
    derivation_suffixes: tuple[str, ...]
    measures: str  # comma-separated groups of equivalent words; the first of each is canonical
    signs: Mapping[str, str]  # symbol -> the word that it abbreviates
    accessory_markers: tuple[str, ...]  # in a title, the words after one of these do not name the product
    prepositions: tuple[str, ...]  # like `accessory_markers`, they end a noun phrase

    def normalize_word(self, word: str) -> str:
        """One form for singular and plural, and for a unit and its abbreviation. It need not be a word."""
        singular = self._singularize(word)
        return self._canonical_measures.get(singular, singular)

    def is_measure(self, word: str) -> bool:
        return self._singularize(word) in self._canonical_measures

    def list_derived_forms(self, term: str) -> list[str]:
        """Strings with the stem of `term`, not all of them words: lighted and lighting for light."""
        suffixes = self.derivation_suffixes
        stems = {term.removesuffix(suffix) for suffix in suffixes}
        stems |= {stem[:-1] if stem[-2:] == 2 * stem[-1:] else stem + stem[-1:] for stem in stems if stem != term}
        forms = {stem + suffix for stem in stems if len(stem) >= _MIN_STEM_LENGTH for suffix in suffixes}
        return sorted(forms - {term})

    def _singularize(self, word: str) -> str:
        for pattern, replacement in self._plural_patterns:
            if match := pattern.search(word):
                return word[: match.start()] + replacement
        return word

    @cached_property
    def _plural_patterns(self) -> list[tuple[re.Pattern[str], str]]:
        return [(re.compile(pattern), replacement) for pattern, replacement in self.plural_rules.items()]

    @cached_property
    def _canonical_measures(self) -> dict[str, str]:
        groups = map(str.split, self.measures.split(","))
        return {self._singularize(word): group[0] for group in groups for word in group}
