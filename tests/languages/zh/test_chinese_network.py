import shutil

import numpy as np
import pytest
import torch

import pairs
from pairs.config import NetworkConfig
from pairs.model.hanzi import UNKNOWN_HAN_ID, HanziVocabulary, encode_han_tokens
from pairs.sample import write_sample
from pairs_trainers.modules.hanzi import HanziEmbedding

RECIPE = """
[train]
lexicon_size = 3000
spelling_steps = 6
edit_steps = 6
character_steps = 200
teacher = ""
[finetune]
epochs = 3
tagging_epochs = 1
"""


@pytest.fixture(scope="module")
def trained_workdir(mixed_workdir, tmp_path_factory):
    trained_workdir = shutil.copytree(mixed_workdir, tmp_path_factory.mktemp("network") / "out")
    (trained_workdir / "tiny.toml").write_text(RECIPE)
    pairs.train(trained_workdir, recipe=trained_workdir / "tiny.toml")
    return trained_workdir


@pytest.fixture(scope="module")
def model(trained_workdir):
    return pairs.load(trained_workdir)


@pytest.mark.parametrize(
    ("typed", "intended"),
    [("保温被推荐", "保温杯推荐"), ("蓝牙儿机", "蓝牙耳机"), ("洗依机", "洗衣机"), ("笔记本电恼", "笔记本电脑")],
)
def test_misspelling_embeds_near_intended_text(model, typed, intended):
    misspelled, clean, other = model.embed([typed, intended, "婴儿车退货"])
    assert misspelled @ clean > 0.8
    assert misspelled @ other < 0.5


def test_traditional_script_and_radical_homoglyphs_embed_identically(model):
    assert model.embed(["會計", "\u2f24米"]) == pytest.approx(model.embed(["会计", "大米"]), abs=1e-5)


def test_add_words_preserves_character_embeddings(trained_workdir, model):
    extended = pairs.load(trained_workdir)
    extended.add_words(["岚序坊"])
    assert extended.embed(["岚序坊"]) == pytest.approx(model.embed(["岚序坊"]), abs=1e-5)


def test_valid_homophones_have_distinct_embeddings(model):
    assert np.prod(model.embed(["平台", "病态"]), axis=0).sum() < 0.5


def test_unknown_character_is_embedded_by_pronunciation_and_shape(model):
    vocabulary = HanziVocabulary.load(model.directory)
    assert vocabulary.ids[encode_han_tokens(["畿"]), 0] == UNKNOWN_HAN_ID
    assert np.prod(model.embed(["洗衣畿", "洗衣机"]), axis=0).sum() > 0.8


def test_embedding_is_independent_of_batch(model):
    lines = ["保温被", "推荐", "", "nike跑鞋 2双", "机", "keyboard", "𠮷"]
    assert model.embed(lines) == pytest.approx(np.concatenate([model.embed([line]) for line in lines]), abs=1e-4)
    assert np.isfinite(model.embed([""])).all()


@pytest.mark.parametrize(("channel", "characters"), [("pinyin", "在再"), ("glyphs", "治冶")])
def test_each_channel_increases_similarity_of_related_characters(model, channel, characters):
    vocabulary = HanziVocabulary.load(model.directory)

    def compute_similarity(**settings):
        torch.manual_seed(0)
        embedding = HanziEmbedding(vocabulary, NetworkConfig(**settings))
        first, other = embedding(torch.tensor(vocabulary.ids[encode_han_tokens(list(characters))]).long())
        return torch.cosine_similarity(first, other, 0)

    assert compute_similarity() > compute_similarity(**{channel: False}) + 0.03


def test_network_is_within_size_budget(model):
    assert model.metadata.parameters <= 1_400_000
    assert sum(graph.stat().st_size for graph in model.directory.glob("*.onnx")) <= 4_200_000


def test_classifier_is_robust_to_misspellings(trained_workdir, tmp_path):
    write_sample(tmp_path, lang="zh")
    pairs.finetune(tmp_path / "labels.jsonl", trained_workdir, recipe=trained_workdir / "tiny.toml")
    predictions = pairs.load_task(trained_workdir).predict(["我想申请台灯的腿款", "雨伞什么时候发或", "沙发还有裤存吗"])
    assert [prediction.label for prediction in predictions] == ["refund", "delivery", "stock"]


def test_tagger_learns_to_correct_task_vocabulary(trained_workdir, model, write_log):
    drugs, templates = (
        ["头孢克肟", "奥美拉唑", "氯雷他定"],
        ["可以吃{}吗", "我在用{}", "{}多少钱", "请问{}有效果吗", "{}"],
    )
    texts = [(template + "啊" * count, drug) for template in templates for drug in drugs for count in range(6)] * 16
    rows = [{"tokens": list(template.format(drug)), "tags": build_drug_tags(template)} for template, drug in texts]
    pairs.finetune(write_log(rows), trained_workdir, name="drugs", recipe=trained_workdir / "tiny.toml")
    assert pairs.load_task(trained_workdir, name="drugs").predict([list("我在用奥每拉唑")]) == [
        build_drug_tags("我在用{}")
    ]

    def predict_second_character(model):
        encoder = model.encoder.word_encoder.hanzi_encoder
        candidates, _ = encoder.predict_candidates(encode_han_tokens(list("奥每拉唑")), np.zeros(4, int))
        return candidates[1, 0]

    finetuned, expected = pairs.load(trained_workdir / "task-drugs"), encode_han_tokens(["美"])[0]
    assert predict_second_character(finetuned) == expected != predict_second_character(model)


def build_drug_tags(template):
    before, after = template.split("{}")
    return ["O"] * len(before) + ["B-drug", "I-drug", "I-drug", "I-drug"] + ["O"] * len(after)
