"""Text as a search engine's analyzer tokenizes it: a sequence of normalized words and single Han characters.

In a string of terms, each term has a space on both sides (" red  hose "), so a substring match is a phrase match.
"""

import polars as pl

from pairs.languages import WORD_LANGUAGE
from pairs.text import tokens
from pairs.text.scripts import HAN

_STOP_WORDS = WORD_LANGUAGE.morphology.stop_words  # a regex alternation: the words joined by |


def extract_terms(texts: pl.Series) -> pl.Series:
    """A string of terms for each text. Punctuation is dropped, and numbers, codes and addresses are masked."""
    result = " " + texts.str.replace_all(" ", "  ", literal=True) + " "  # already final for short lower-case words
    indexes = (~texts.str.contains(r"^[a-z]{1,20}(?: [a-z]{1,20})*$")).arg_true()
    rows = texts.gather(indexes).str.split(" ").to_frame("whitespace_token").with_columns(index=indexes)
    rows, word = rows.explode("whitespace_token", empty_as_null=False), pl.col("word")
    padded = pl.when(tokens.is_word(word) | (word == tokens.MASK)).then(" " + word + " ")
    words = tokens.split_whitespace_tokens(rows.select("whitespace_token").unique()).with_columns(word=padded)
    token_terms = words.group_by("whitespace_token").agg(word.str.join())
    rows = rows.join(token_terms, on="whitespace_token", how="left", maintain_order="left")
    joined = rows.set_sorted("index").group_by("index", maintain_order=True).agg(word.str.join())
    return result.scatter(indexes, joined["word"])


def has_stop_word(text: pl.Expr) -> pl.Expr:
    """Whether `text` has a stop word. An analyzer that deletes one from a rule can reject the whole synonym file."""
    return text.str.contains(rf"(?:^|[^\w']|{HAN})'?(?:{_STOP_WORDS})'?(?:$|[^\w']|{HAN})")


def explode_search_terms(terms: pl.Series) -> pl.DataFrame:
    """The distinct (`row`, `term`) pairs, without masks and stop words. `row` is an index into `terms`."""
    rows = terms.str.split(" ").to_frame("term").with_row_index("row").explode("term", empty_as_null=False)
    return rows.filter(~pl.col("term").is_in(["", tokens.MASK, *_STOP_WORDS.split("|")])).unique()


def has_any_phrase(terms: pl.Expr, phrases: pl.Series) -> pl.Expr:
    return terms.str.contains_any(_select_patterns(phrases).implode())


def find_phrases(terms: pl.Expr, phrases: pl.Series, overlapping: bool = False) -> pl.Expr:
    """The distinct `phrases` in each row. Unless `overlapping`, the leftmost longest wins, as in a synonym filter."""
    patterns = _select_patterns(phrases).implode()
    matches = terms.str.extract_many(patterns, overlapping=overlapping, leftmost=not overlapping)
    return matches.list.unique(maintain_order=True)


def apply_rules(terms: pl.Expr, rules: pl.DataFrame) -> pl.Expr:
    """Replaces each rule's `typed` terms, which must be distinct, by its `intended` terms."""
    patterns = _select_patterns(rules["typed"])
    replacements = patterns.replace(rules["typed"], rules["intended"])
    return terms.str.replace_many(patterns.implode(), replacements.implode(), leftmost=True)


def add_pair_terms(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.with_columns(typed=extract_terms(pairs["misspelled"]), intended=extract_terms(pairs["correct"]))


def _select_patterns(phrases: pl.Series) -> pl.Expr:
    """The distinct `phrases`, longest first, except those with a mask, which would match any masked value."""
    patterns = phrases.filter((phrases != "") & ~phrases.str.contains(tokens.MASK, literal=True)).unique()
    return pl.lit(patterns.gather(patterns.str.len_bytes().arg_sort(descending=True)))
