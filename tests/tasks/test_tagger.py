import json
import shutil
from itertools import product

import numpy as np
import polars as pl
import pytest
import torch
from typer.testing import CliRunner

import pairs
from pairs.cli import app
from pairs.config import FinetuneConfig, TrainConfig
from pairs.tasks.sentences import SentenceBatch
from pairs_trainers.tasks.backbone_tagger import BackboneTagger
from pairs_trainers.tasks.crf import Crf
from pairs_trainers.tasks.datasets import TaggedDataset

ITEMS = ["kettle", "guitar", "garden hose", "ladder", "vacuum cleaner", "blanket", "water bottle", "printer"]
COLORS = ["purple", "yellow", "orange", "black"]
TEMPLATES = ["please , cancel my {} !", "is the {} available ?", "( {} ) arrived damaged", "return this {} yesterday"]


def build_tagged_row(template, color, item):
    tokens = template.format(f"{color} {item}").split()
    tag_by_token = {color: "B-color"} | dict(zip(item.split(), ["B-item", "I-item"], strict=False))
    return tokens, [tag_by_token.get(token, "O") for token in tokens]


def build_dataset(rows):
    return TaggedDataset.from_table(pl.DataFrame(rows, ["tokens", "tags"], orient="row"), FinetuneConfig("rows.jsonl"))


@pytest.fixture(scope="module")
def tagger_workdir(trained_workdir, tmp_path_factory):
    """A workdir with a BiLSTM tagger, and the training rows in CoNLL format as `rows.txt`."""
    workdir = shutil.copytree(trained_workdir, tmp_path_factory.mktemp("tagger") / "out")
    rows = [build_tagged_row(*arguments) for arguments in product(TEMPLATES, COLORS, ITEMS)]
    (workdir / "rows.txt").write_text("\n\n".join("\n".join(map(" ".join, zip(*row, strict=True))) for row in rows))
    assert pairs.finetune(workdir / "rows.txt", workdir)["figures"] == {"entity F1": 1}
    return workdir


def test_predict_tags_misspelled_entities_independently_of_batch(tagger_workdir):
    tokens = TEMPLATES[0].replace("cancel", "cancle").format("purpel vacume claner").split()
    _, expected_tags = build_tagged_row(TEMPLATES[0], "purple", "vacuum cleaner")
    tagger = pairs.load_task(tagger_workdir)
    assert tagger.predict([tokens]) == [expected_tags]
    assert tagger.predict([["yes"], tokens, tokens * 100])[1] == expected_tags


def test_predict_returns_one_tag_per_token_and_rejects_untokenized_text(tagger_workdir):
    rows = [[], ["?"], ["", " ", "a b c", "https://example.org/x", "头痛", "😀", "\0", "x" * 500], [""]]
    for batch, expected_counts in ((rows, [0, 1, 8, 1]), (rows[:1], [0]), (rows[3:], [1])):
        assert list(map(len, pairs.load_task(tagger_workdir).predict(batch))) == expected_counts
    with pytest.raises(pairs.PairsError, match="list of tokens"):
        pairs.load_task(tagger_workdir).predict(["my kettle"])


def test_predict_command_tags_tokenized_and_untokenized_input(tagger_workdir, write_log):
    def run_predict(*arguments, **options):
        result = CliRunner().invoke(app, ["predict", *arguments, "--workdir", str(tagger_workdir)], **options)
        return list(map(json.loads, result.stdout.splitlines()))

    tokens, tags = build_tagged_row(TEMPLATES[1], "black", "ladder")
    assert run_predict(str(write_log([{"tokens": tokens}, {"tokens": None}]))) == [{"tags": tags}, {"tags": []}]
    assert run_predict(input="is the black ladder available?\n") == [{"tokens": tokens, "tags": tags}]


def test_backbone_tagger_generalizes_to_unseen_word(tagger_workdir):
    (recipe := tagger_workdir / "baseline.toml").write_text("[finetune]\nfront_end = false")  # skips the ONNX export
    workdir = shutil.copytree(tagger_workdir, tagger_workdir.with_name("backbone"))
    pairs.finetune(tagger_workdir / "rows.txt", workdir, backbone=TrainConfig().teacher, recipe=recipe)
    tokens, tags = build_tagged_row(TEMPLATES[2], "green", "garden hose")
    assert pairs.load_task(workdir).predict([[], tokens]) == [[], tags]


def test_backbone_tagger_aligns_corrected_tokens_with_first_subwords(model):
    backbone = BackboneTagger(TrainConfig().teacher, 3)
    backbone.attach_front_end(model)
    long_row = ["dog"] * 600 + ["cat"]  # needs two windows
    sentences = backbone.prepare_inputs(SentenceBatch([["refrigirator", "\u200b", "x-ray", "头"], long_row]))
    for sentence, expected_subwords in zip(sentences, [["refrigerator", "x", "x", "[UNK]"], long_row], strict=True):
        subword_ids = [sentence.windows[index].token_ids[position] for index, position in sentence.first_subwords]
        assert backbone.tokenizer.convert_ids_to_tokens(subword_ids) == expected_subwords
    assert sentences[0].windows[0].correction_vectors.any(axis=1).nonzero()[0].tolist() == [1]
    assert backbone(sentences).shape == (605, 3)


def test_crf_path_probabilities_sum_to_one_and_exclude_forbidden_transitions():
    crf, line_index = Crf(build_dataset([(["a", "b", "c"], ["B-x", "I-x", "O"])])), np.array([0, 0, 1])
    crf.scores.data, scores = torch.randn(4, 4), torch.randn(3, 3)
    paths = product(range(3), repeat=3)  # the loss is the mean over the 3 tokens
    probabilities = {path: (-3 * crf(scores, line_index, np.array(path))).exp().item() for path in paths}
    assert sum(probabilities.values()) == pytest.approx(1, abs=1e-4)
    assert probabilities[2, 1, 2] < 1e-9 < probabilities[0, 1, 2]  # I-x (1) may follow B-x (0), but not O (2)


def test_dataset_reports_row_with_missing_tags():
    with pytest.raises(pairs.PairsError, match=r"Row 2 of rows\.jsonl has 2 tokens and 1 tags"):
        build_dataset([(["a"], ["B-x"]), (["a", "b"], ["O"])])
