"""English."""

from pathlib import Path
from string import ascii_lowercase

from pairs.languages.alphabetic import AlphabeticLanguage
from pairs.languages.en import bigrams, phonemes, sample, word_forms
from pairs.text.letters import Alphabet

_CMUDICT_TERMS = """Pronunciations and letter-to-sound rules derive from CMUdict, copyright 1993-2015 Carnegie Mellon
  University, under a BSD-style licence: distribute its text, from `cmudict.license_string()`, with the model.
  The code of the `cmudict` package, which pairs imports, is GPL-3.0-or-later; the model contains none of it."""


class English(AlphabeticLanguage):
    code, name = "en", "English"
    # The homoglyphs are only the visually identical Cyrillic and Greek letters, as a match strongly implies a pair.
    alphabet = Alphabet(ascii_lowercase, "Latin", dict(zip("аеорсухіјѕοαν", "aeopcyxijsoav", strict=True)))
    morphology = word_forms.MORPHOLOGY
    search_terms = word_forms.SEARCH_TERMS
    sample_templates = sample.SAMPLE_TEMPLATES
    single_letter_words = ("a", "i")
    license_terms = (_CMUDICT_TERMS,)
    foreign_codes = ("de", "es", "fil", "fr", "id", "it", "nl", "pl", "pt", "ro", "sv", "tr")
    data_packages = ("cmudict", "wordsegment")
    error_model_path = Path(__file__).with_name("errors.safetensors")
    phoneme_rules_path = Path(__file__).with_name("phoneme_rules.parquet")

    read_pronunciations = staticmethod(phonemes.read_pronunciations)
    compute_phonetic_key = staticmethod(phonemes.compute_phonetic_key)
    find_regional_spellings = staticmethod(word_forms.find_regional_spellings)
    load_language_model = bigrams.load_language_model
