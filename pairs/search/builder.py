"""The `index` stage: builds the files of an index from a table of titles."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pairs.config.search import IndexConfig
from pairs.errors import PairsError
from pairs.io.tables import read_table
from pairs.model.model import Model
from pairs.model.word_encoder import WordEncoder
from pairs.search import INDEX, INDEX_DIRECTORY
from pairs.search.postings import PositionTag, Postings, TitleTokens
from pairs.search.storage import IndexData
from pairs.search.tokenization import PHRASE_BOUNDARY, is_alphabetic, normalize_term, split_search_tokens
from pairs.search.vectors import embed_titles, get_embedding_ids, write_vector_index
from pairs.text.letters import MAX_WORD_LENGTH
from pairs.workdir import Workdir

_DETAIL_WEIGHT = 0.4  # tokens after the product name have this weight in a title's embedding and length; chosen by hand


def build_index(config: IndexConfig, model: Model, workdir: Workdir) -> dict[str, Any]:
    with workdir.write_stage(INDEX, config) as staging:
        rows = _read_catalog(Path(config.catalog), config.encoding)
        distinct = rows.unique(maintain_order=True)
        if (tokens := _tokenize_titles(distinct["text"])).is_empty():
            raise PairsError(f"{Path(config.catalog)} has no row with a word or a number in its `text`.")
        titles = distinct[tokens["title_index"].unique(maintain_order=True)]
        data = _build_index_data(titles, tokens, model.encoder.word_encoder)
        data.save(staging.path / INDEX_DIRECTORY, model.directory)
        if len(titles) > config.exact_up_to:
            write_vector_index(data.vectors, staging.path / INDEX_DIRECTORY)
        drop_counts = {"duplicate": len(rows) - len(distinct), "without a word": len(distinct) - len(titles)}
        staging.summary = {"titles": len(titles), "words": len(data.words), "new_words": len(data.extra_lexicon.words)}
        staging.summary["dropped"] = {reason: count for reason, count in drop_counts.items() if count}
    return staging.summary


def _read_catalog(path: Path, encoding: str) -> pl.DataFrame:
    rows = read_table(path, ["id", "text"], encoding).select("id", "text")
    for name, dtype in rows.schema.items():
        if dtype.is_nested():
            raise PairsError(f"{path} has lists or objects in `{name}`. Each row needs a single value there.")
    ids = pl.col("id") if rows["id"].dtype.is_integer() else pl.col("id").cast(pl.String)
    rows = rows.select(ids, pl.col("text").cast(pl.String).fill_null(""))
    is_id_missing = pl.col("id").cast(pl.String).fill_null("").str.strip_chars() == ""
    for text in rows.filter(is_id_missing, pl.col("text").str.contains(r"\S"))["text"].head(1):
        raise PairsError(f"{path} has no `id` for {text[:60]!r}. Each row needs one.")
    return rows


def _tokenize_titles(texts: pl.Series) -> pl.DataFrame:
    """`title_index` and `word` for each search token. Omits titles that consist only of phrase boundaries."""
    whitespace_tokens = texts.str.extract_all(r"\S+").to_frame("text").with_row_index("title_index")
    whitespace_tokens = whitespace_tokens.explode("text", empty_as_null=False)
    distinct = whitespace_tokens.select("text").unique()
    # A series of joined strings is much faster to build than a series of lists.
    joined = pl.Series(map(" ".join, split_search_tokens(distinct["text"].to_list())), dtype=pl.String)
    distinct = distinct.with_columns(word=joined.str.extract_all("[^ ]+"))
    tokens = whitespace_tokens.join(distinct, "text", maintain_order="left").drop("text")
    tokens = tokens.explode("word", empty_as_null=False)
    return tokens.filter((pl.col("word") != PHRASE_BOUNDARY).any().over("title_index"))


def _build_index_data(titles: pl.DataFrame, tokens: pl.DataFrame, encoder: WordEncoder) -> IndexData:
    word, search_terms = pl.col("word"), encoder.language.search_terms
    types = tokens["word"].value_counts(name="count").sort("word").with_row_index("type_index")
    words = types["word"].to_list()
    term_id = pl.col("term").rank("dense").cast(int) + len(PositionTag) - 1
    vocabulary = types.with_columns(term=pl.Series(list(map(normalize_term, words))))
    vocabulary = vocabulary.filter(word != PHRASE_BOUNDARY).with_columns(term_id=term_id)
    type_index = tokens.join(types, on="word", maintain_order="left")["type_index"].to_numpy()
    title_index = tokens["title_index"].rle_id().cast(pl.Int32).to_numpy()
    type_columns = types.join(vocabulary, on="type_index", how="left", maintain_order="left").select(
        pl.col("term_id").fill_null(PositionTag.END),
        is_number=word.str.contains(r"^\d"),
        is_suffix_start=word.is_in(search_terms.accessory_markers),
        is_phrase_start=word.is_in(search_terms.prepositions),
    )
    token_columns = (column.to_numpy()[type_index] for column in type_columns)
    postings = Postings.from_tokens(TitleTokens(title_index, *token_columns))

    oov_words = [text for text in words if text not in encoder.lexicon and len(text) <= MAX_WORD_LENGTH]
    extra_lexicon = encoder.build_lexicon(list(filter(is_alphabetic, oov_words)))
    lexicon, weights = encoder.lexicon + extra_lexicon, _compute_token_weights(tokens, search_terms.accessory_markers)
    embeddings = lexicon.semantic.dequantize_rows(get_embedding_ids(words, lexicon))
    vectors, lengths = embed_titles(embeddings, type_index, weights, title_index), np.bincount(title_index, weights)
    return IndexData(titles, lengths, vectors, vocabulary.drop("type_index"), extra_lexicon, postings)


def _compute_token_weights(tokens: pl.DataFrame, accessory_markers: tuple[str, ...]) -> np.ndarray:
    """Discounts the tokens after the product name, so that a product's long title can outrank an accessory's title."""
    is_title_start = (pl.col("title_index") != pl.col("title_index").shift()).fill_null(True)
    is_name_end = pl.col("word").is_in([PHRASE_BOUNDARY, *accessory_markers])
    weight = pl.when(is_title_start).then(1).when(is_name_end).then(_DETAIL_WEIGHT).forward_fill()
    return tokens.select(weight.cast(pl.Float32)).to_series().to_numpy()
