"""Exports the model's word embeddings in the word2vec text format."""

from pathlib import Path

import numpy as np
import polars as pl

from pairs.errors import PairsError
from pairs.io.outputs import has_other_format, write_atomically
from pairs.model.model import Model
from pairs.workdir import Workdir


def write_vectors(workdir: Workdir, path: Path) -> int:
    """Writes the lexicon by descending frequency, then typos with their corrections' vectors. Returns the row count."""
    workdir.recover_commit()
    if has_other_format(path, rb"\d+ \d+\r?\n"):
        raise PairsError(f"{path} exists, and is not a word2vec file. Choose another --out.")
    model = Model(workdir / "model")
    lexicon = model.encoder.word_encoder.lexicon
    words = pl.Series("word", lexicon.words[np.argsort(-lexicon.zipf, kind="stable")].tolist()).to_frame()
    typos = model.pairs.filter(pl.col("kind") != "real-word").select(word="misspelled", intended="correct")
    rows = pl.concat([words.with_columns(intended="word"), typos]).filter(~pl.col("word").str.contains(r"\s"))
    rows = rows.unique("word", keep="first", maintain_order=True)
    vectors = pl.DataFrame(model.embed(rows["intended"]), orient="row")
    with write_atomically(path) as file:
        file.write(f"{len(rows)} {vectors.width}\n".encode())
        table = rows.select("word").hstack(vectors)
        table.write_csv(file, include_header=False, separator=" ", float_precision=4, quote_style="never")
    return len(rows)
