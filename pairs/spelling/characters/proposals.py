"""Selects each clause's top-k edits by character bigram cost and channel score. Constants were chosen by hand."""

import numpy as np

from pairs.spelling.characters.confusions import DUPLICATE_FRACTION, ERROR_TYPE_PRIORS, HOMOPHONE_FRACTION, ErrorType
from pairs.spelling.characters.edits import EDIT_DTYPE, get_ngram_length
from pairs.spelling.characters.hash_table import get_entry
from pairs.spelling.characters.jit import jit_compile
from pairs.spelling.characters.proposal_tables import COST_SCALE, ProposalTables
from pairs.spelling.characters.symbols import FIRST_HAN, SYMBOL_BITS, SYMBOL_MASK

MAX_PROPOSALS = 12  # per clause
_PRUNING_THRESHOLD = -5.0  # the minimum gain of a proposal, in nats
_INFILL_BONUS = 3.0  # nats for an attested trigram, which the bigram costs miss
_HOMOPHONE_PROBABILITY = 0.1  # P(a specific homophone | a homophone was inserted)
_WORD_PROBABILITIES = (0.003, 0.03)  # P(a specific typed word), with similar and with identical syllables
_LOG_PRIORS = np.log(ERROR_TYPE_PRIORS)


def propose_edits(tables: ProposalTables, rows: np.ndarray, editable: np.ndarray) -> np.ndarray:
    """An array of `EDIT_DTYPE`, sorted by clause and then by descending gain."""
    edits = np.zeros((len(rows), MAX_PROPOSALS), EDIT_DTYPE)
    edits["clause"] = np.arange(len(rows))[:, None]
    _scan_clauses(tables, rows, editable, edits, np.full(edits.shape, _PRUNING_THRESHOLD))
    return edits[edits["start"] > 0]  # an unused slot has `start` 0


@jit_compile
def _scan_clauses(
    tables: ProposalTables, rows: np.ndarray, editable: np.ndarray, edits: np.ndarray, gains: np.ndarray
) -> None:
    for clause in range(len(rows)):
        for start in range(1, rows.shape[1]):
            if editable[clause, start] and rows[clause, start] >= FIRST_HAN:
                _scan_position(tables, rows[clause], editable[clause], start, edits[clause], gains[clause])


@jit_compile
def _scan_position(
    tables: ProposalTables, row: np.ndarray, editable: np.ndarray, start: int, edits: np.ndarray, gains: np.ndarray
) -> None:
    """Merges the edits at `start` into the clause's `edits`, which are sorted by descending `gains`."""
    left, typed, right = np.int64(row[start - 1]), np.int64(row[start]), np.int64(row[start + 1])
    rank, groups, syllables = tables.rank, tables.contrast_groups, tables.syllable_ids

    def add_edit(end: int, ngram: int | np.int64, error_type: int, channel: float) -> None:
        gain = channel + _compute_reduction(rank, tables.cost, row, start, end, np.int64(ngram)) / COST_SCALE
        gain += _INFILL_BONUS * (error_type == ErrorType.SUBSTITUTION.value or error_type == ErrorType.DELETION.value)
        if gain > gains[-1] and not _has_edit(edits, start, end, np.int64(ngram)):
            edit = edits[_insert_gain(edits, gains, gain)]
            edit["start"], edit["end"], edit["ngram"] = start, end, ngram
            edit["error_type"], edit["channel"] = error_type, channel

    # Most edits come from the confusions, so their gain is tested inline first.
    left_costs, right_costs = tables.cost[rank[left]], tables.cost_transposed[rank[right]]
    typed_cost = np.int64(left_costs[rank[typed]]) + right_costs[rank[typed]]
    for candidate in tables.candidates[tables.candidate_offsets[typed] : tables.candidate_offsets[typed + 1]]:
        reduction = typed_cost - left_costs[candidate["rank"]] - right_costs[candidate["rank"]]
        if candidate["channel"] + reduction / COST_SCALE > gains[-1]:
            add_edit(start + 1, candidate["intended"], candidate["error_type"], candidate["channel"])

    error_type = ErrorType.SUBSTITUTION.value
    for intended in _get_infills(tables.corpus_infills, tables.general_infills, left << SYMBOL_BITS | right):
        if intended and intended != typed and not (groups[typed] and groups[typed] == groups[intended]):
            add_edit(start + 1, intended, error_type, _LOG_PRIORS[error_type] + np.log(tables.unigrams[typed]))

    for intended in _get_infills(tables.corpus_infills, tables.general_infills, left << SYMBOL_BITS | typed):
        if intended and editable[start - 1] and not groups[intended]:
            add_edit(start, intended, ErrorType.DELETION.value, _LOG_PRIORS[ErrorType.DELETION.value])

    if typed != right and not groups[typed]:
        is_homophone = syllables[typed] == syllables[left] or syllables[typed] == syllables[right]
        probability = DUPLICATE_FRACTION * (typed == left) + HOMOPHONE_FRACTION * _HOMOPHONE_PROBABILITY * is_homophone
        probability += (1 - DUPLICATE_FRACTION - HOMOPHONE_FRACTION) * tables.unigrams[typed]
        add_edit(start + 1, 0, ErrorType.INSERTION.value, _LOG_PRIORS[ErrorType.INSERTION.value] + np.log(probability))

    if right >= FIRST_HAN and editable[start + 1] and not (groups[typed] and groups[right]):
        if typed != right:
            add_edit(start + 2, right << SYMBOL_BITS | typed, ErrorType.SWAP.value, _LOG_PRIORS[ErrorType.SWAP.value])
        error_type = ErrorType.WORD_HOMOPHONE.value
        for word in tables.homophones[tables.phonetic_ids[typed], tables.phonetic_ids[right]]:
            first, second = word >> SYMBOL_BITS, word & SYMBOL_MASK
            if word and first != typed and second != right:
                is_exact = syllables[first] == syllables[typed] and syllables[second] == syllables[right]
                channel = _LOG_PRIORS[error_type] + np.log(_WORD_PROBABILITIES[int(is_exact)])
                add_edit(start + 2, word, error_type, channel)


@jit_compile
def _get_infills(corpus: np.ndarray, general: np.ndarray, context: int) -> tuple[int, int]:
    infills = get_entry(corpus, context)["infills"] or get_entry(general, context)["infills"]
    return infills >> SYMBOL_BITS, infills & SYMBOL_MASK  # two symbols; 0 means no infill


@jit_compile
def _compute_reduction(rank: np.ndarray, cost: np.ndarray, row: np.ndarray, start: int, end: int, ngram: int) -> int:
    """The bigram cost of `row`, minus its cost with `start:end` replaced by `ngram`."""
    reduction, previous = 0, rank[row[start - 1]]
    for position in range(start, end + 1):
        reduction += cost[rank[row[position - 1]], rank[row[position]]]
    for offset in range(get_ngram_length(ngram) - 1, -1, -1):
        current = rank[ngram >> SYMBOL_BITS * offset & SYMBOL_MASK]
        reduction, previous = reduction - cost[previous, current], current
    return reduction - cost[previous, rank[row[end]]]


@jit_compile
def _has_edit(edits: np.ndarray, start: int, end: int, ngram: int) -> bool:
    has_match = False
    for slot in range(MAX_PROPOSALS):
        has_match |= edits[slot]["ngram"] == ngram and edits[slot]["start"] == start and edits[slot]["end"] == end
    return has_match


@jit_compile
def _insert_gain(edits: np.ndarray, gains: np.ndarray, gain: float) -> int:
    """Returns the index for the new edit. The edits with lower gains shift right, and the last is discarded."""
    slot = MAX_PROPOSALS - 1
    while slot and gains[slot - 1] < gain:
        edits[slot], gains[slot] = edits[slot - 1], gains[slot - 1]
        slot -= 1
    gains[slot] = gain
    return slot
