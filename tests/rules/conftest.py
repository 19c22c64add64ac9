import csv
import shutil

import polars as pl
import pytest

import pairs

TITLES = ["red blender", "glass blender", "long garden hose", "wireless keybord", "black mascara", "electric kettle"]
QUERIES = {
    **{"red blender": 600, "red blendr": 5, "green blendr": 2},
    **{"garden hose": 600, "long garden hose": 90, "long gardenhose": 1, "gardenhose": 2},
    **{"wireless keyboard": 80, "wireless keybord": 2},
    **{"black mascara": 300, "black mascarra": 9, "black masscarra": 1},
    **{"large refrigerator": 50, "large refrigirator": 4},
    **{"electric kettle for the kitchen": 60, "electric kettle for teh kitchen": 3},
    **{"gold jewelry": 60, "gold jewellery": 5},
    "call 555-0142-9981 about my blendr": 1,
}


def _write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture(scope="session")
def shop_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shop")
    _write_csv(directory / "log.csv", ["query", "count"], QUERIES.items())
    _write_csv(directory / "catalog.csv", ["id", "text"], enumerate(TITLES))
    pairs.mine(directory / "log.csv", directory / "out")
    pairs.score(directory / "out")
    return directory


@pytest.fixture
def shop_workdir(shop_directory, tmp_path):
    """A workdir with `QUERIES` mined and scored, without the catalogue."""
    return shutil.copytree(shop_directory / "out", tmp_path / "out")


@pytest.fixture
def catalog(shop_directory):
    return shop_directory / "catalog.csv"


@pytest.fixture
def write_queries(tmp_path):
    """Writes `QUERIES` as a log, with `count_overrides` applied. A count of 0 omits the query."""

    def write_file(name, count_overrides=None):
        rows = [(text, count) for text, count in (QUERIES | (count_overrides or {})).items() if count]
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return _write_csv(tmp_path / name, ["query", "count"], rows)

    return write_file


@pytest.fixture
def import_rows(tmp_path):
    """Imports (misspelled, correct) rows and returns the workdir, which is `shop_workdir` if the test uses it."""

    def import_pairs(*rows):
        pairs.import_pairs(_write_csv(tmp_path / "known.csv", ["misspelled", "correct"], rows), tmp_path / "out")
        return tmp_path / "out"

    return import_pairs


@pytest.fixture
def export_rules():
    """A workdir's rules as {misspelled: correct}."""
    return lambda workdir, **options: dict(
        pairs.export("jsonl", workdir, **options).rules["misspelled", "correct"].rows()
    )


@pytest.fixture
def set_confidence():
    """Overwrites the confidence of one word's best candidate, to simulate another day's logs."""

    def update_scores(workdir, word, confidence):
        scores = pl.read_parquet(workdir / "scores.parquet")
        is_best = (pl.col("misspelled") == word) & pl.col("reason").is_null()
        updated = pl.when(is_best).then(pl.lit(confidence, pl.Float32)).otherwise("confidence")
        scores.with_columns(confidence=updated).write_parquet(workdir / "scores.parquet")

    return update_scores
