from itertools import combinations, islice

import polars as pl
import pyarrow.parquet as pq
import pytest
from rapidfuzz.distance import OSA

import pairs
from pairs.shards.reader import ShardReader
from pairs.shards.writer import SHARD_SCHEMA, SPLITS


def read_shards(workdir, split="*"):
    return pl.read_parquet(workdir / "shards" / split / "*.parquet")


def import_text(text, tmp_path, name="known.tsv"):
    (tmp_path / name).write_bytes(text.encode())
    return pairs.import_pairs(tmp_path / name, tmp_path / "out")


def test_splits_partition_pairs_and_share_no_correction(sharded_workdir):
    assert sorted(read_shards(sharded_workdir)["misspelled"]) == sorted(
        pl.read_parquet(sharded_workdir / "pairs.parquet")["misspelled"]
    )
    for first, second in combinations([set(read_shards(sharded_workdir, split)["correct"]) for split in SPLITS], 2):
        assert first and second and not first & second
    assert pq.read_schema(sharded_workdir / "shards" / "train" / "00000.parquet") == SHARD_SCHEMA


def test_negatives_cover_most_pairs_and_respect_edit_distance(sharded_workdir):
    shard_rows = read_shards(sharded_workdir)
    assert (shard_rows["negatives"].list.len() > 0).mean() >= 0.95
    exploded = shard_rows.explode("negatives", "negative_kinds", empty_as_null=False)
    close = exploded.filter(negative_kinds="close").select("misspelled", "correct", "negatives").rows()
    assert close
    assert all(
        OSA.distance(typed, negative) <= OSA.distance(typed, correction) for typed, correction, negative in close
    )


def test_negatives_include_homophones_and_exclude_plausible_corrections(tmp_path):
    import_text(
        "misspelled\tcorrect\nrigth\tright\ncolr\tcolor\nbater\tbatter\nbater\tbutter\ncanot\tcannot\n", tmp_path
    )
    pairs.negatives(tmp_path / "out", per_pair=30)
    rows = read_shards(tmp_path / "out").select("correct", "negatives", "negative_kinds").rows()
    negatives = {correction: dict(zip(words, kinds, strict=True)) for correction, words, kinds in rows}
    assert negatives["right"]["write"] == "homophone"
    assert not {"color", "colour", "colors"} & negatives["color"].keys()
    assert "butter" not in negatives["batter"]
    assert negatives["batter"]["water"] == "close"


@pytest.mark.parametrize(
    "text",
    [
        "misspelled,correct\ndont,don't\nteh,the\n",
        "\ufeffCorrect;Misspelled;note\r\nDon’t; dont ;a\r\n;;\r\nthe;teh;b\r\n",
        "Our typo list\n\nmisspelled\tcorrect\ndont\tdon't\n\nteh\tthe",
    ],
)
def test_import_reads_common_table_dialects(text, tmp_path):
    import_text(text, tmp_path, "known.csv")
    assert pl.read_parquet(tmp_path / "out" / "imported.parquet").rows() == [
        ("dont", "don't", "typo", "en"),
        ("teh", "the", "typo", "en"),
    ]


def test_imports_accumulate_and_report_dropped_rows(tmp_path):
    import_text("misspelled\tcorrect\nform\tfrom\ncolour\tcolor\n", tmp_path)
    summary = import_text("misspelled\tcorrect\nform\tfrom\nkey board\tkeyboard\nsame\tSame\nlone\t\n", tmp_path)
    assert summary == {"pairs": 3, "new": 1, "dropped": {"both fields are equal": 1, "a field is empty": 1}}
    assert pl.read_parquet(tmp_path / "out" / "imported.parquet")["kind"].to_list() == [
        "variant",
        "real-word",
        "spacing",
    ]


def test_import_rejects_table_without_required_columns(tmp_path):
    with pytest.raises(pairs.PairsError, match=r"no column named 'misspelled'\. Its header contains: teh, the"):
        import_text("teh\tthe\nadn\tand\n", tmp_path)


def test_imported_correction_overrides_mined_one(workdir, tmp_path):
    typed = read_shards(workdir).filter(kind="typo")["misspelled"][0]
    import_text(f"misspelled\tcorrect\n{typed}\tzebra\n", tmp_path)
    pairs.negatives(workdir)
    assert read_shards(workdir).filter(misspelled=typed)["correct"].to_list() == ["zebra"]


def test_reader_yields_every_pair_once_per_epoch(sharded_workdir):
    reader = ShardReader(sharded_workdir / "shards", "train")
    misspellings = pl.concat(islice(reader.iter_batches(7, seed=0), len(reader) // 7 + 1))["misspelled"]
    assert misspellings.head(len(reader)).n_unique() == len(reader)


def test_imported_misspelling_frequent_in_logs_becomes_real_word_error(mine_rows, tmp_path):
    mine_rows([f"grep the {word} log" for word in ("mail", "system", "kernel", "error", "boot")] * 8)
    (tmp_path / "known.csv").write_text("misspelled,correct\ngrep,grippe\nblendr,blender\n")
    pairs.import_pairs(tmp_path / "known.csv", tmp_path / "mined")
    pairs.negatives(tmp_path / "mined")
    assert dict(read_shards(tmp_path / "mined")["misspelled", "kind"].rows()) == {"grep": "real-word", "blendr": "typo"}
