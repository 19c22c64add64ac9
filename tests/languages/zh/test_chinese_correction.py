import shutil

import numpy as np
import polars as pl
import pytest

import pairs
from pairs.languages import CHARACTER_LANGUAGE
from pairs.model.character_corrector import CharacterCorrector
from pairs.model.correction import Correction, Span, merge_corrections
from pairs.spelling.characters import ngrams
from pairs.spelling.characters.clauses import split_clauses
from pairs.spelling.characters.state import CharacterSpellerState


def correct_lines(corrector, texts, protected=(), known_pairs=True):
    spans = corrector.find_corrections(texts, protected, known_pairs)
    corrections = merge_corrections(texts, spans, lambda batch: [Correction(text, []) for text in batch])
    return [correction.text for correction in corrections]


@pytest.mark.parametrize("known_pairs", [True, False])
def test_correct_changes_only_errors(corrector, known_pairs):
    lines = {
        "蓝牙erji": "蓝牙耳机",
        "糖NiaoBing  怎么办？😀": "糖尿病  怎么办？😀",
        "洗衣衣机,笔记电脑 和 高血丫压": "洗衣机,笔记本电脑 和 高血压",
        "我在买一个": "我再买一个",
        "看 https://example.org/erji 买2盒布络芬": "看 https://example.org/erji 买2盒布洛芬",
        "我的電惱壞了": "我的電腦壞了",
        "这个电饭煲什么时候发货" * 9 + "洗衣衣机": "这个电饭煲什么时候发货" * 9 + "洗衣机",
    }
    assert correct_lines(corrector, list(lines), known_pairs=known_pairs) == list(lines.values())


def test_correct_preserves_valid_lines(corrector):
    lines = ["李逍遥是谁", "李小瑶的歌", "平台", "會計", "\u2f24米", "nike跑鞋", "手机有问题", "第四集", "我在家"]
    lines += ["蓝芽音箱", "mini洗衣机", "布络芬の箱", "好", "𠮷", "", "plain English"]
    assert correct_lines(corrector, lines) == lines


def test_known_pair_applies_only_at_word_boundaries(corrector):
    assert correct_lines(corrector, ["机有", "手机有问题"]) == ["机油", "手机有问题"]


def test_untrained_speller_uses_imported_pairs_and_lexicon(tmp_path, speller_directory):
    CharacterSpellerState.create_untrained().save(tmp_path)
    shutil.copy(speller_directory / "pairs.parquet", tmp_path)
    assert correct_lines(CharacterCorrector(tmp_path, []), ["机有", "糖niaobing", "你好"]) == ["机油", "糖尿病", "你好"]


def test_correct_preserves_latin_brand_in_chinese_line(corrector):
    word_corrections = {"miniso": ("mini so", 0.99), "opple": ("apple", 0.6), "swtich": ("switch", 0.9)}

    def correct_words(texts):
        word_spans = [Span(0, len(word), word, *correction) for word, correction in word_corrections.items()]
        return [Correction(text, [span for span in word_spans if span.typed in text]) for text in texts]

    lines = ["miniso雨伞", "opple台灯", "swtich键盘", "opple", "opple pie for the 冰箱"]
    spans = corrector.find_corrections(lines, protected=(), known_pairs=True)
    corrected = [line.text for line in merge_corrections(lines, spans, correct_words)]
    assert corrected == ["miniso雨伞", "opple台灯", "switch键盘", "apple", "apple pie for the 冰箱"]


def test_correct_preserves_protected_words(corrector):
    assert correct_lines(corrector, ["布络芬和阿斯匹林"], protected=["布络芬"]) == ["布络芬和阿司匹林"]


def test_correction_is_independent_of_batch(corrector):
    lines = ["因乐", "冶疗高血丫压", "保温被推荐", "因乐"]
    assert correct_lines(corrector, lines) == [correct_lines(corrector, [line])[0] for line in lines]


def test_suggest_words_ranks_intended_word_first(corrector):
    expected = {
        "因乐": "音乐",
        "音悦": "音乐",
        "糖niaobing": "糖尿病",
        "會計": "会计",
        "岚序方": "岚序坊",
        "病态": "病态",
    }
    assert [ranked[0][0] for ranked in corrector.suggest_words(list(expected), 3, None)] == list(expected.values())
    assert "平台" not in dict(corrector.suggest_words(["病态"], 3, None)[0])
    assert [word for word, _ in corrector.suggest_words(["因乐"], 5, ["电脑", "音乐"])[0]] == ["音乐", "电脑"]


def test_subtracting_clause_equals_never_counting_it():
    rows = split_clauses(CHARACTER_LANGUAGE, pl.Series(["蓝牙耳机", "蓝牙音箱", "蓝芽耳机好"]))[0].symbols
    unigrams = np.full(1 << 15, 1e-3, np.float32)
    subtracted = ngrams.build_ngram_table(ngrams.CountedClauses(rows, np.array([1, 2, 2])))
    uncounted = ngrams.build_ngram_table(ngrams.CountedClauses(rows, np.array([1, 2, 0])))
    ngrams.update_counts(subtracted, rows[2], -2)
    for position in range(1, 7):
        expected = ngrams.get_corpus_probability(uncounted, unigrams, rows[2], position)
        assert ngrams.get_corpus_probability(subtracted, unigrams, rows[2], position) == expected


def test_model_corrects_both_languages(trained_workdir, speller_directory, tmp_path):
    directory = shutil.copytree(trained_workdir / "model", tmp_path / "model")
    assert pairs.load(directory).correct(["布络芬"])[0].text == "布络芬"
    shutil.copytree(speller_directory, directory / "chinese")
    model = pairs.load(directory)
    corrected = model.correct(["my refrigirator 和蓝牙erji", "布络芬", "refrigirator"])
    assert [line.text for line in corrected] == ["my refrigerator 和蓝牙耳机", "布洛芬", "refrigerator"]
    assert [ranked[0].text for ranked in model.suggest(["因乐", "refrigirator"])] == ["音乐", "refrigerator"]
    assert model.suggest(["\u2f24米"])[0][0].text == "大米"
    assert np.isfinite(model.embed(["蓝牙耳机"])).all()
