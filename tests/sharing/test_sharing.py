import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from huggingface_hub import DatasetCard, ModelCard

import pairs
from pairs.sharing.cards import render_dataset_card, render_model_card
from pairs.sharing.dataset import write_dataset, write_triplets
from pairs.sharing.vectors import write_vectors
from pairs.workdir import Workdir


def load_dataset(directory, tmp_path):
    import datasets

    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    return datasets.load_dataset(str(directory), cache_dir=str(tmp_path / "cache"))


def test_dataset_loads_with_every_row_in_its_split(sharded_workdir, tmp_path):
    exported_count = write_dataset(Workdir(sharded_workdir), tmp_path / "shared")
    splits = load_dataset(tmp_path / "shared", tmp_path)
    for name in ("train", "validation", "test"):
        assert splits[name].to_list() == pl.read_parquet(sharded_workdir / "shards" / name).to_dicts()
    assert exported_count == sum(splits.num_rows.values())
    assert DatasetCard.load(tmp_path / "shared" / "README.md").data.language == ["en"]


def test_dataset_omits_empty_split(tmp_path):
    (tmp_path / "known.csv").write_text("misspelled,correct\nblendr,blender\n")
    pairs.import_pairs(tmp_path / "known.csv", tmp_path / "out")
    pairs.negatives(tmp_path / "out")
    write_dataset(Workdir(tmp_path / "out"), tmp_path / "shared")
    assert list(load_dataset(tmp_path / "shared", tmp_path).num_rows.values()) == [1]


@pytest.mark.parametrize("write_export", [write_dataset, write_triplets, write_vectors])
def test_export_preserves_existing_files(write_export, trained_workdir, tmp_path):
    (notes := tmp_path / "README.md").write_text("user content")
    with pytest.raises(pairs.PairsError, match="another --out"):
        write_export(Workdir(trained_workdir), notes if write_export is write_vectors else tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["user content"]


def test_vectors_use_word2vec_format_and_map_typo_to_correction(trained_workdir, model, tmp_path):
    shutil.copytree(trained_workdir / "model", tmp_path / "model")  # `write_vectors` needs no other workdir file
    exported_count = write_vectors(Workdir(tmp_path), tmp_path / "words.vec")
    header, *lines = (tmp_path / "words.vec").read_bytes().decode().removesuffix("\n").split("\n")
    row_count, dimension_count = map(int, header.split(" "))
    vectors = {word: np.array(values, np.float32) for word, *values in (line.split(" ") for line in lines)}
    typo, correction = model.pairs.filter(kind="typo").row(0)[:2]
    assert row_count == len(lines) == len(vectors) == exported_count
    assert {vector.shape for vector in vectors.values()} == {(dimension_count,)}
    assert next(iter(vectors)) == "the"
    assert vectors[correction] == pytest.approx(model.embed([correction])[0], abs=1e-3)
    assert vectors[typo] == pytest.approx(vectors[correction], abs=1e-3)


def test_sentence_transformers_scores_triplets_and_reloads_model(trained_workdir, model, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.evaluation import TripletEvaluator

    from pairs_trainers.sentence_module import sentence_transformer

    sentence_transformer(trained_workdir).save(str(tmp_path / "saved"), create_model_card=False)
    encoder = SentenceTransformer(str(tmp_path / "saved"), trust_remote_code=True)
    assert encoder.encode(["garden hoze", ""]) == pytest.approx(model.embed(["garden hoze", ""]), abs=1e-5)
    write_triplets(Workdir(trained_workdir), tmp_path / "triplets")
    rows = load_dataset(tmp_path / "triplets", tmp_path)["test"]
    assert rows.column_names == ["anchor", "positive", "negative"]
    assert TripletEvaluator(*rows[:].values())(encoder)["cosine_accuracy"] > 0.9


def test_scikit_pipeline_handles_typos_and_pickles(trained_workdir):
    from sklearn.base import clone
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    from pairs.sharing.scikit import PairsVectorizer

    pipeline = clone(make_pipeline(PairsVectorizer(trained_workdir), KNeighborsClassifier(1)))
    pipeline.fit(np.array(["blender", "keyboard"]), ["kitchen", "office"])
    assert pickle.loads(pickle.dumps(pipeline)).predict(["keybord", "blendr"]).tolist() == ["office", "kitchen"]
    with pytest.raises(pairs.PairsError, match="one column"):
        pipeline.predict(np.array([["blendr"]]))


def test_model_directory_has_card(trained_workdir, model):
    card = ModelCard.load(trained_workdir / "model" / "README.md")
    assert card.data.library_name == "pairs"
    assert f"{model.metadata.parameters:,}" in card.text


@pytest.mark.parametrize("languages", [["en"], ["en", "zh"]])
def test_cards_state_license_terms(model, languages):
    model_text = render_model_card(model.metadata, languages, 1)
    for text in (model_text, render_dataset_card("Title", "", languages, {"train": 1})):
        for expected in ("Apache-2.0", "CC BY-SA 4.0", "SUBTLEX", "Kummerfeld"):
            assert expected in text
        assert ("CC BY 3.0" in text) == ("zh" in languages)
    assert "Carnegie Mellon" in model_text
    assert "GPL-3.0-or-later" in model_text


def test_load_resolves_hub_name_from_cache(trained_workdir, tmp_path):
    repository, commit = tmp_path / "hub" / "models--shop--speller", "0" * 40
    shutil.copytree(trained_workdir / "model", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    script = "import pairs; print(pairs.load('shop/speller').suggest(['blendr'])[0][0].text); pairs.load('shop/other')"
    offline_environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    process = subprocess.run(
        [sys.executable, "-c", script], env=offline_environment, capture_output=True, text=True, check=False
    )
    assert process.stdout == "blender\n"
    assert "'shop/other' is neither a directory nor a model in the Hugging Face cache" in process.stderr
