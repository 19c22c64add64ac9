import json
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import nbformat
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient
from typer.testing import CliRunner

import pairs
from pairs.cli import app
from pairs.languages import WORD_LANGUAGE
from pairs.model.lexicon import Lexicon
from pairs.search.ranking import select_top_indices


def test_cli_preserves_string_ids_and_returns_one_result_per_line(search_workdir):
    (search_workdir / "catalog.csv").write_text(
        'ID;Text;Price\n007;Garden Hose;5\n008;"Kettle,\n1.7 l";9\n007;Garden Hose;5\n9;-;1\n'
    )

    def run_command(*arguments, stdin=None):
        return CliRunner().invoke(app, [*arguments, "--workdir", str(search_workdir)], stdin, catch_exceptions=False)

    stderr = run_command("index", str(search_workdir / "catalog.csv")).stderr
    assert all(phrase in stderr for phrase in ("2 titles", "duplicate 1", "without a word 1", "Next: pairs search"))
    stdout = run_command("search", "--json", "--top", "1", stdin="garden hoze\n\n").stdout
    hose_result, empty_result = map(json.loads, stdout.splitlines())
    assert 0.5 < hose_result["hits"][0].pop("score") <= 1
    assert hose_result == {
        "query": "garden hoze",
        "did_you_mean": "garden hose",
        "hits": [{"id": "007", "text": "Garden Hose"}],
    }
    assert empty_result == {"query": "", "did_you_mean": None, "hits": []}
    tsv_result = run_command("search", "ketle", "--top", "1")
    query, title_id, _, title = tsv_result.stdout.split("\t")
    assert (query, title_id, title, tsv_result.stderr) == ("ketle", "008", "Kettle, 1.7 l\n", "Did you mean: kettle\n")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('{"text": "hose"}', "no column named 'id'"),
        ('{"id": 1, "text": "hose"}\n{"text": "kettle"}', "no `id` for 'kettle'"),
        ('{"id": 1, "text": ["hose"]}', "lists or objects in `text`"),
        ('{"id": 1, "text": ""}\n{"id": 2, "text": null}', "no row with a word"),
    ],
)
def test_invalid_catalog_is_rejected_and_previous_index_is_kept(search_workdir, rows, message):
    (search_workdir / "bad.jsonl").write_text(rows)
    with pytest.raises(pairs.PairsError, match=message):
        pairs.index(search_workdir / "bad.jsonl", search_workdir)
    assert pairs.load_index(search_workdir).search(["kombucha"])[0].hits[0].text == "Kombucha Starter Kit"


def test_load_index_rejects_changed_model_until_rebuilt(search_workdir):
    lexicon = Lexicon.load(search_workdir / "model", WORD_LANGUAGE)
    replace(lexicon, semantic=lexicon.orthographic).save(search_workdir / "model")
    with pytest.raises(pairs.PairsError, match="was not built with the model"):
        pairs.load_index(search_workdir)
    pairs.index(search_workdir / "catalog.jsonl", search_workdir)
    assert pairs.load_index(search_workdir).search(["kombucha"])[0].hits


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("index.json", '{"format": 2}', "Upgrade pairs"),
        ("titles.safetensors", "", "corrupt"),
        ("words.parquet", "", "corrupt"),
        ("neighbours.faiss", "", "corrupt"),
    ],
)
def test_load_index_rejects_newer_format_or_corrupt_file(search_workdir, name, data, message):
    (search_workdir / "index" / name).write_text(data)
    with pytest.raises(pairs.PairsError, match=message):
        pairs.load_index(search_workdir)


def test_missing_index_error_names_index_command(tmp_path):
    with pytest.raises(pairs.PairsError, match="pairs index CATALOG"):
        pairs.load_index(tmp_path)


def test_search_applies_known_pairs_and_protected_words(search_workdir):
    pl.DataFrame({"misspelled": "kmb", "correct": "kombucha", "kind": "typo"}).write_parquet(
        search_workdir / "model/pairs.parquet"
    )
    pl.DataFrame({"word": "ceravee"}).write_parquet(search_workdir / "model/protected.parquet")
    results = pairs.load_index(search_workdir).search(["kmb kit", "ceravee cream"])
    assert [result.did_you_mean for result in results] == ["kombucha kit", None]


@pytest.mark.parametrize("titles", [["7"], ["音"], ["hose " * 20_000, "7"]], ids=["number", "character", "long"])
def test_search_handles_degenerate_catalog(build_index, titles):
    assert pairs.load_index(build_index(titles)).search([titles[-1]])[0].hits[0].text == titles[-1]


def test_search_finds_rare_brand_and_very_long_title(build_index):
    titles = [f"Drill {number}" for number in range(2000)] + ["Drillo Lamp", "zq7 " + "8 " * 500]
    brand_result, long_result = pairs.load_index(build_index(titles)).search(["drillo", "zq7"])
    assert (brand_result.hits[0].text, brand_result.did_you_mean) == ("Drillo Lamp", None)
    assert long_result.hits[0].text == titles[-1]


def test_approximate_search_agrees_with_exact_search(build_index, model):
    words = model.encoder.word_encoder.lexicon.words[2000:2060].tolist()
    directory = build_index(
        [f"{left} {right}" for left, right in product(words, words)] + ["refrigerator"], exact_up_to=1000
    )
    queries = [*words[:20], f"{words[3]} {words[40]}", "fridge"]
    approximate, exact = (pairs.load_index(directory, exact=exact).search(queries, top=1) for exact in (False, True))
    assert (directory / "index" / "neighbours.faiss").exists()
    assert [result.hits[0].id for result in approximate] == [result.hits[0].id for result in exact]
    assert approximate[-1].hits[0].text == "refrigerator"


@given(st.integers(1, 5000), st.integers(1, 200), st.integers(1, 500))
def test_select_top_indices_matches_stable_sort(size, top, max_score):
    scores = np.random.default_rng(size).integers(-max_score, max_score + 1, size).astype(np.float32)
    expected = np.argsort(-scores, kind="stable")[:top]
    assert select_top_indices(scores, top).tolist() == sorted(expected[scores[expected] > 0])


def test_notebook_runs(trained_workdir, tmp_path):
    shutil.copytree(trained_workdir / "model", tmp_path / "out" / "model")
    notebook = nbformat.read(Path(__file__).parents[2] / "notebooks" / "typo_tolerant_search.ipynb", 4)
    outputs = NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute().cells[-1].outputs
    assert "velmorra hoze 50 feet → ['Velmora 5/8 in. x 50 ft. Garden Hose']" in "".join(
        output.text for output in outputs
    )


def test_load_index_accepts_index_directory(shared_workdir, index):
    assert pairs.load_index(shared_workdir / "index").search(["hoze"]) == index.search(["hoze"])
