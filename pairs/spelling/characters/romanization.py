"""Proposes characters for syllables that were left as letters beside Han characters (糖niaobing)."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pairs.config.spelling import CHANNEL
from pairs.spelling.characters.clauses import ClauseBatch
from pairs.spelling.characters.confusions import ErrorType
from pairs.spelling.characters.edits import EDIT_DTYPE
from pairs.spelling.characters.proposal_tables import ProposalTables
from pairs.spelling.characters.proposals import MAX_PROPOSALS
from pairs.spelling.characters.resources import CharacterResources
from pairs.spelling.characters.symbols import FIRST_HAN, MAX_ORDER, SYMBOL_BITS

# By syllable count, the minimum Zipf frequency with which letters are intended, as a code or a brand. Chosen by hand.
_MIN_ZIPFS = {1: 5.5, 2: 3.0, 3: 1.0, 4: 0.0}
_MAX_TOKEN_COUNT = 3  # per clause, so that the new characters fit in `CLAUSE_WIDTH`


def find_romanized_tokens(language: CharacterResources, clauses: ClauseBatch) -> pl.DataFrame:
    """`clause`, `position` and `word` for the Latin words of up to `MAX_ORDER` syllables beside a Han character."""
    words = clauses.list_latin_words().filter(language.is_romanized(pl.col("word"), MAX_ORDER))
    clause, position = words["clause"].to_numpy(), words["position"].to_numpy()
    is_adjacent = np.maximum(clauses.symbols[clause, position - 1], clauses.symbols[clause, position + 1]) >= FIRST_HAN
    words = words.filter(is_adjacent & clauses.editable[clause, position])
    return words.group_by("clause", maintain_order=True).head(_MAX_TOKEN_COUNT)


def propose_romanization_edits(
    language: CharacterResources, tables: ProposalTables, clauses: ClauseBatch
) -> tuple[np.ndarray, np.ndarray]:
    """Each token's clause, and the edits. Tokens are scored independently, so an edit's `clause` is a token index."""
    tokens, edits = find_romanized_tokens(language, clauses), []
    for index, (clause, start, word) in enumerate(tokens.rows()):
        parses, neighbors = language.parse_syllables(word, MAX_ORDER), clauses.symbols[clause, [start - 1, start + 1]]
        paths = sorted(path for parse in parses for path in _decode_syllables(language, tables, parse, *neighbors))
        # The n-gram model has one symbol for all Latin words, so the channel accounts for this word's probability.
        zipf = max(language.load_homograph_zipfs().get(word, 0), _MIN_ZIPFS[len(parses[0])])
        channel = CHANNEL.romanization - np.log(10) * (zipf - 9)
        for _, ngram in paths[:MAX_PROPOSALS]:
            edits.append((ngram, index, channel, start, start + 1, ErrorType.ROMANIZATION))
    return tokens["clause"].to_numpy(), np.array(edits, EDIT_DTYPE)


def _decode_syllables(
    language: CharacterResources, tables: ProposalTables, syllables: tuple[str, ...], left: int, right: int
) -> Iterator[tuple[int, int]]:
    """Beam search for the (cost, n-gram) pairs that have these `syllables`, between the symbols `left` and `right`."""
    costs, ngrams, last = np.zeros(1, np.int64), np.zeros(1, np.int64), np.array([left])
    for step, syllable in enumerate(syllables, 1):
        options = language.load_syllable_symbols()[syllable]
        totals = costs[:, None] + tables.cost[tables.rank[last][:, None], tables.rank[options]]
        totals += tables.cost[tables.rank[options], tables.rank[right]] * (step == len(syllables))
        path, option = np.divmod(totals.argsort(axis=None, kind="stable")[: 4 * MAX_PROPOSALS], len(options))
        costs, ngrams, last = totals[path, option], ngrams[path] << SYMBOL_BITS | options[option], options[option]
    return zip(costs.tolist(), ngrams.tolist(), strict=True)
