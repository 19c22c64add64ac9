import numpy as np
import polars as pl

from pairs.languages import CHARACTER_LANGUAGE
from pairs.languages.zh import pronunciation
from pairs.spelling.characters import ngrams, proposal_tables, symbols
from pairs.spelling.characters.clauses import split_clauses
from pairs.spelling.characters.hash_table import get_entry


def count_ngrams(line, weight):
    rows = split_clauses(CHARACTER_LANGUAGE, pl.Series([line]))[0].symbols
    return ngrams.build_ngram_table(ngrams.CountedClauses(rows, np.full(len(rows), weight)))


def decode_ngrams(keys):
    return symbols.decode_rows(symbols.unpack_ngrams(np.array(keys, np.int64))).to_list()


def test_frequent_corpus_homophone_ranks_first():
    phonetic_ids = tuple(pronunciation.load_phonetic_ids()[1][symbols.encode_characters(["耳", "机"])])
    corpus_table = proposal_tables.build_homophone_table(CHARACTER_LANGUAGE, count_ngrams("儿鸡", 100_000))
    general_table = proposal_tables.build_homophone_table(CHARACTER_LANGUAGE, count_ngrams("儿鸡", 1))
    corpus, general = decode_ngrams(corpus_table[phonetic_ids]), decode_ngrams(general_table[phonetic_ids])
    assert "耳机" in general
    assert "儿鸡" not in general
    assert corpus == ["儿鸡", *general[:-1]]


def test_frequent_corpus_infill_ranks_first():
    context = symbols.pack_ngrams(symbols.encode_words(["洗机"]))[0]
    tables = (
        proposal_tables.load_general_infills(CHARACTER_LANGUAGE),
        proposal_tables.build_corpus_infills(CHARACTER_LANGUAGE, count_ngrams("洗猫机", 100_000)),
    )
    general, corpus = decode_ngrams([get_entry(table, context)["infills"] for table in tables])
    assert general[0] == "衣"
    assert corpus == "猫衣"
