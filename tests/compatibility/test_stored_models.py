"""The models, tasks and indexes that commit 5ee1ed9 wrote reproduce the outputs that it recorded."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import pairs
from pairs_trainers.modules.network import PairsNetwork

PROJECTS = ["english", "experts", "chinese"]
TOLERANCE = 2e-3  # absolute; ONNX Runtime's kernels differ between processors and releases


def assert_embeddings_match(embed, expected):
    np.testing.assert_allclose(embed(list(expected)), list(expected.values()), atol=TOLERANCE)


@pytest.mark.parametrize("name", PROJECTS)
def test_model_reproduces_embeddings_and_suggestions(unpack_project, name):
    expected = unpack_project(name)
    model = pairs.load("out")
    assert_embeddings_match(model.embed, expected["embeddings"])
    for word, [(text, score), *_] in expected["suggestions"].items():
        top_suggestion = model.suggest([word], top=3)[0][0]
        assert (top_suggestion.text, top_suggestion.score) == (text, pytest.approx(score, abs=0.02))


@pytest.mark.parametrize(
    ("name", "text", "expected_text"),
    [
        ("english", "my toastr is brokn", "my toastr is broken"),
        ("experts", "my toastr is brokn", "my toastr is broken"),
        ("chinese", "蓝芽耳机，家用洗依机", "蓝芽耳机，家用洗衣机"),
    ],
)
def test_correct_applies_stored_pair_and_keeps_protected_word(unpack_project, name, text, expected_text):
    unpack_project(name)
    assert pairs.load("out/model").correct([text])[0].text == expected_text


def test_experts_reproduce_loads(unpack_project):
    expected = unpack_project("experts")["expert_loads"]
    assert [expert.load for expert in pairs.experts("out")] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(
    ("name", "task_name"),
    [("english", "requests"), ("english", "abuse"), ("english", "bert"), ("chinese", "chinese-requests")],
)
def test_classifier_reproduces_predictions(unpack_project, name, task_name):
    expected = unpack_project(name)["tasks"][task_name]
    predictions = pairs.load_task("out", name=task_name).predict(expected["inputs"])
    assert [(prediction.label, prediction.score) for prediction in predictions] == [
        (label, pytest.approx(score, abs=0.02)) for label, score in expected["predictions"]
    ]


def test_tagger_reproduces_tags(unpack_project):
    expected = unpack_project("english")["tasks"]["entities"]
    assert pairs.load_task("out/task-entities").predict(expected["inputs"]) == expected["predictions"]


@pytest.mark.parametrize("name", ["english", "chinese"])
def test_index_reproduces_hits(unpack_project, name):
    expected = unpack_project(name)["search"]
    assert {
        result.query: {"did_you_mean": result.did_you_mean, "hits": [[hit.id, hit.text] for hit in result.hits]}
        for result in pairs.load_index("out").search(list(expected), top=2)
    } == expected


@pytest.mark.parametrize("name", ["english", "experts"])
def test_finetune_loads_stored_weights(unpack_project, expect_onnx_export, name):
    unpack_project(name)
    Path("short.toml").write_text("[finetune]\nepochs = 0.1\n")
    with expect_onnx_export:
        pairs.finetune("labels.jsonl", name="new", recipe="short.toml")


def test_finetune_loads_stored_chinese_weights(unpack_project):
    """Only a Chinese tagger loads `hanzi.safetensors`, and it does so after the ONNX export."""
    unpack_project("chinese")
    rows = [
        {"tokens": [verb, product], "tags": ["O", "B-Product"]}
        for verb in ("购买", "退回", "推荐", "维修", "查询")
        for product in ("耳机", "冰箱", "键盘", "沙发", "雨伞", "台灯")
    ]
    Path("products.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pairs.finetune("products.jsonl", name="products", recipe="tiny.toml")
    assert pairs.load_task("out", name="products").predict([["购买", "冰箱"]]) == [["O", "B-Product"]]


def test_pickled_pipeline_reproduces_probabilities(unpack_project):
    expected = unpack_project("english")["pipeline"]
    pipeline = pickle.loads(Path("pipeline.pickle").read_bytes())
    assert_embeddings_match(pipeline.predict_proba, expected)


def test_saved_sentence_transformer_reproduces_embeddings(unpack_project):
    from sentence_transformers import SentenceTransformer

    expected = unpack_project("english")["embeddings"]
    encoder = SentenceTransformer("saved-encoder", trust_remote_code=True, local_files_only=True)
    assert_embeddings_match(encoder.encode, expected)


@pytest.mark.parametrize("name", ["english", "experts"])
def test_network_saves_weights_under_stored_keys(unpack_project, name, tmp_path):
    unpack_project(name)
    PairsNetwork.load(pairs.load("out")).save(tmp_path)
    np.testing.assert_equal(load_file(tmp_path / "weights.safetensors"), load_file("out/model/weights.safetensors"))
