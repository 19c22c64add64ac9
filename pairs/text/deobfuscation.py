"""Reverses deliberate obfuscation: h4te, $hit, f**k, pаypal with a Cyrillic letter, i d i o t, stuuupid."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import groupby
from string import digits

import regex
from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data

from pairs.text.letters import MAX_WORD_LENGTH
from pairs.text.scripts import HAN
from pairs.text.segmentation import segment_words
from pairs.text.tokens import DIGIT_LETTERS

# Conventional substitute characters that Unicode's confusables table lacks, with the letters that each replaces.
_SUBSTITUTES = DIGIT_LETTERS | {"6": "gb", "8": "b", "9": "g"}
_SUBSTITUTES |= {"@": "a", "$": "s", "!": "i", "¡": "i", "|": "il", "+": "t", "€": "e", "¢": "c"}
_MIN_WORD_LENGTH = 3  # of a decoded word; this limit and the next two are chosen by hand
_MAX_INPUT_LENGTH = 4 * MAX_WORD_LENGTH  # a longer token is not decoded
_MIN_SEGMENT_ZIPF = 3.0  # `segment_letters` uses only words with at least this Zipf frequency

_ALNUM = rf"[[\p{{Alphabetic}}\p{{M}}\d]--{HAN}]"
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
_LETTER = rf"(?:{_ALNUM}|[@$!])"
# All separators must be equal, so a wider gap ends the match. A letter adjacent to an apostrophe is excluded.
_SPACED_LETTERS = regex.compile(
    rf"(?V1)(?<![\w'’@$]){_LETTER}([ .,_*/~·-]){_LETTER}(?:\1{_LETTER}){{1,{_MAX_INPUT_LENGTH}}}(?![\w'’])"
)
# A word may end in $ or **. A trailing ! or single * is punctuation.
_WORD = regex.compile(rf"(?V1)(?<!{_ALNUM}|[@$])[@$]?{_ALNUM}++(?:[@$!¡|+€¢*]++{_ALNUM}++)*+(?:[@$]+|\*{{2,}})?")
_TRIPLE_LETTER = r"([a-wyz])\1\1"  # without x, which repeats in clothing sizes
_OBFUSCATION = re.compile(rf"[^a-z]|{_TRIPLE_LETTER}")
_QUANTITY = re.compile(r"\$?(\d[a-z]{0,2}|\d\d.*)")


class Deobfuscator:
    """Replaces each obfuscated word with the most frequent vocabulary word that it can encode."""

    def __init__(self, zipf: Mapping[str, float], aggressive: bool = False) -> None:
        """`zipf` maps each normalised vocabulary word to its Zipf frequency.

        `aggressive` suits text with more obfuscation than model numbers. It also decodes `hat3` and `a55`, and words
        that match no vocabulary word, such as `id1oot`, which spelling correction can then handle.
        """
        self._zipf, self._is_aggressive = zipf, aggressive

    def deobfuscate_texts(self, texts: list[str]) -> list[str]:
        """Removes invisible characters, and decodes obfuscated words to lower case."""
        decode_word = cache(self._decode_word)
        texts = [_SPACED_LETTERS.sub(self._join_spaced_letters, _INVISIBLE.sub("", text)) for text in texts]
        return [_WORD.sub(lambda match: decode_word(match[0]), text) for text in texts]

    def segment_letters(self, letters: str) -> str | None:
        """The best segmentation into common words, or None if their mean length is below `_MIN_WORD_LENGTH`."""
        segmentations = [(letters,)] if letters in self._log_priors else segment_words(letters, self._log_priors)
        words = segmentations[0] if segmentations else ()
        return " ".join(words) if words and len(letters) >= _MIN_WORD_LENGTH * len(words) else None

    def _decode_word(self, typed: str) -> str:
        word = unicodedata.normalize("NFKC", typed).lower()
        if word in self._zipf or not _OBFUSCATION.search(word) or len(word) > _MAX_INPUT_LENGTH:
            return typed
        is_code = self._is_code(word)
        if not is_code and (candidate := self._select_candidate(word)):
            return candidate
        if len(parts := re.split(r"(\d{2,})", typed)) > 1:  # iph0ne14pro
            return "".join(part if part.isdigit() else self._decode_word(part) for part in parts)
        is_word_like = word[0].isalpha() and not word[-1].isdigit() and not is_code
        return _decode_characters(word) if self._is_aggressive and is_word_like and _is_mostly_letters(word) else typed

    def _is_code(self, word: str) -> bool:
        """Whether `word` is a price, a measurement, a handle or a model number: $5, 6oz, @home, note5."""
        stem = word.strip("@$*" + digits)
        if _QUANTITY.fullmatch(word) or (stem != word and stem in self._zipf and len(stem) > _MIN_WORD_LENGTH):
            return True
        if self._is_aggressive or not set(word) & set(digits):
            return False
        return sum(map(str.isalpha, word)) < _MIN_WORD_LENGTH or (word[-1].isdigit() and stem in self._zipf)

    def _select_candidate(self, word: str) -> str | None:
        """The best vocabulary match: by length, then frequency, or only by frequency if `word` has a triple letter."""
        matches = self._match_wildcards(word) if "*" in word else self._match_substitutes(word)
        candidates = [match for match in matches if len(match) >= _MIN_WORD_LENGTH]
        prefer_longest = not re.search(_TRIPLE_LETTER, word)
        return max(candidates, key=lambda text: (prefer_longest * len(text), self._zipf[text], text), default=None)

    def _match_substitutes(self, word: str) -> list[str]:
        """The vocabulary words that `word` can encode. A run of one character may be shortened."""
        prefixes = {""}
        for character, run in groupby(word):
            for offset, _ in enumerate(run):
                extended = {prefix + letters for prefix in prefixes for letters in _list_decodings(character)}
                prefixes = set(filter(self._is_word_prefix, extended)) | (prefixes if offset else set())
        return [prefix for prefix in prefixes if prefix in self._zipf]

    def _match_wildcards(self, word: str) -> list[str]:
        """The vocabulary words that `word` can encode if each * is one letter."""
        parts = ("[a-z]" if char == "*" else f"(?:{'|'.join(map(re.escape, _list_decodings(char)))})" for char in word)
        return re.findall(f"\n({''.join(parts)})$", self._words_by_length.get(len(word), ""), re.MULTILINE)

    def _is_word_prefix(self, prefix: str) -> bool:
        index = bisect_left(self._sorted_words, prefix)
        return index < len(self._sorted_words) and self._sorted_words[index].startswith(prefix)

    def _join_spaced_letters(self, match: regex.Match) -> str:
        word, original = match[0][::2].lower(), match[0]
        if not _is_mostly_letters(word):
            return original
        if word in self._zipf or self._decode_word(word) in self._zipf:
            return word
        fallback = word if self._is_aggressive and len(word) > _MIN_WORD_LENGTH else original
        return self.segment_letters(word) or fallback

    @cached_property
    def _log_priors(self) -> dict[str, float]:
        """The log10 probability of each common word. A Zipf frequency is the log10 count per 10^9 words."""
        return {word: zipf - 9 for word, zipf in self._zipf.items() if zipf >= _MIN_SEGMENT_ZIPF}

    @cached_property
    def _sorted_words(self) -> list[str]:
        return sorted(self._zipf)

    @cached_property
    def _words_by_length(self) -> dict[int, str]:
        """Maps each length to the concatenated vocabulary words of that length, each preceded by a newline."""
        return {length: "\n".join(["", *words]) for length, words in groupby(sorted(self._zipf, key=len), len)}


@cache
def _list_decodings(character: str) -> tuple[str, ...]:
    """The letters that `character` may replace: its lower- and upper-case homoglyphs, then its transliteration."""
    if character.isascii() or character in _SUBSTITUTES:
        return tuple(_SUBSTITUTES.get(character, character))
    homoglyphs = [entry["c"] for form in (character, character.upper()) for entry in confusables_data.get(form, [])]
    decodings = [text.lower() for text in (*homoglyphs, anyascii(character)) if re.fullmatch("[A-Za-z]*", text)]
    return tuple(dict.fromkeys(decodings)) or (character,)


def _is_mostly_letters(word: str) -> bool:
    """Whether over half of `word` is Latin letters or Unicode category So, which has enclosed letters such as 🅸."""
    return 2 * len(regex.findall(r"[\p{Latin}\p{So}]", word)) > len(word)


def _decode_characters(word: str) -> str:
    """Takes the first decoding of each character, removes each *, and shortens runs to two letters."""
    return re.sub(rf"{_TRIPLE_LETTER}+", r"\1\1", "".join(_list_decodings(char)[0] for char in word if char != "*"))
