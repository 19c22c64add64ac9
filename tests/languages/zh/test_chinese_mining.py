"""Chinese inputs that spelling tools often mishandle, mined from a log that also contains English."""

import subprocess
import sys

import polars as pl
import pytest

import pairs
from pairs.languages.zh import pronunciation, sample
from pairs.spelling.characters import symbols


@pytest.mark.parametrize(
    ("typed", "correction", "kind"),
    [
        ("因乐", "音乐", "typo"),
        ("音悦", "音乐", "typo"),
        ("阿斯匹林", "阿司匹林", "typo"),
        ("布络芬", "布洛芬", "typo"),
        ("冶疗", "治疗", "typo"),
        ("蓝牙erji", "蓝牙耳机", "typo"),
        ("糖niaobing", "糖尿病", "typo"),
        ("洗衣衣机", "洗衣机", "typo"),
        ("笔记电脑", "笔记本电脑", "typo"),
        ("高血丫压", "高血压", "typo"),
        ("微炉波", "微波炉", "typo"),
        ("在", "再", "real-word"),
        ("會計", "会计", "variant"),
    ],
)
def test_pair_is_mined(mined_pairs, typed, correction, kind):
    assert mined_pairs.filter(misspelled=typed).select("correct", "kind", "lang").rows() == [(correction, kind, "zh")]


@pytest.mark.parametrize("valid_text", ["逍遥", "小瑶", "平台", "病态", "大米", "nike", "机有", "第四", "蓝芽"])
def test_valid_text_is_not_corrected(mined_pairs, valid_text):
    assert mined_pairs.filter(
        pl.col("misspelled").str.contains(valid_text), ~pl.col("correct").str.contains(valid_text)
    ).is_empty()


def test_english_pairs_are_mined_and_exclude_pinyin(mined_pairs):
    english = dict(mined_pairs.filter(lang="en").select("misspelled", "correct").rows())
    assert english == {"alowance": "allowance", "iphnoe": "iphone"}


def test_injected_errors_of_sample_are_mined(mined_pairs):
    texts = [sample.PRODUCTS, sample.ATTRIBUTES, sample.BRANDS, *sample.QUERIES, *map(str, sample.REQUESTS.values())]
    products = mined_pairs.filter(pl.col("correct").is_in(sample.PRODUCTS.split()))
    assert products["correct"].n_unique() >= 45
    assert mined_pairs["correct"].str.contains("柯朗仕").any()
    assert not any(typed in " ".join(texts) for typed in mined_pairs.filter(kind="typo")["misspelled"])


def test_phonetic_score_uses_modern_pronunciations(mined_pairs):
    assert mined_pairs.filter(pl.col("misspelled").is_in(["因乐", "音悦"]))["score_phonetic"].to_list() == [1, 1]
    assert mined_pairs.filter(misspelled="冶疗")["score_phonetic"].item() < 1


def test_phone_number_is_not_stored(mixed_workdir):
    for file in mixed_workdir.rglob("*.parquet"):
        assert "1381234" not in "".join(map(str, pl.read_parquet(file).select(pl.col(pl.String)).rows()))


def test_archaic_pronunciations_are_excluded():
    distances = pronunciation.compute_phonetic_distances(pl.Series(["平台", "因乐"]), pl.Series(["病态", "音乐"]))
    assert distances[0] > distances[1] == 0
    assert pronunciation.load_pronunciations().filter(character="平")["syllable"].to_list() == ["ping"]


def test_kangxi_radical_is_counted_as_its_character(mixed_workdir):
    assert pairs.explain("大米", mixed_workdir).count == 21


def test_speller_state_excludes_rare_lines(mixed_workdir):
    ngrams = pl.read_parquet(mixed_workdir / "chinese" / "grams.parquet")["gram"].to_numpy()
    words = pl.read_parquet(mixed_workdir / "chinese" / "words.parquet")["word"]
    stored_text = " ".join([*symbols.decode_rows(symbols.unpack_ngrams(ngrams)), *words])
    assert "李小瑶的" in stored_text
    assert not any(part in stored_text for part in ("李逍", "逍遥", "是谁", "找我"))


def test_output_is_independent_of_worker_count_and_log_order(log_directory, mixed_workdir, tmp_path):
    pairs.mine(
        [log_directory / "cases.jsonl", log_directory / "log.jsonl"],
        tmp_path,
        protect=log_directory / "protect.txt",
        workers=1,
    )
    for name in ("candidates.parquet", "chinese/grams.parquet", "chinese/judge.safetensors"):
        assert (tmp_path / name).read_bytes() == (mixed_workdir / name).read_bytes()


def test_mine_rejects_insufficient_memory_budget(mine_rows, monkeypatch):
    monkeypatch.setattr("pairs.mining.characters.pipeline._BYTES_PER_BYTE", 10**9)
    with pytest.raises(pairs.PairsError, match=r"Chinese lines.*Rerun with more than --memory 2GB"):
        mine_rows(["蓝牙耳机"], memory="2GB")


def test_explain_reports_verdict_and_examples(mixed_workdir):
    explanation = pairs.explain("布络芬", mixed_workdir)
    assert explanation.verdict == "paired with 布洛芬 (typo)"
    assert "布络芬" in explanation.examples
    assert pairs.explain("蓝芽", mixed_workdir).verdict == "no pair: protected"
    assert pairs.explain("erji", mixed_workdir).verdict == "no pair: pinyin"
    assert pairs.explain("iphnoe", mixed_workdir).examples == ["iphnoe□"]


def test_negatives_include_homophones_and_homoglyphs(mixed_workdir):
    shards = pl.read_parquet(mixed_workdir / "shards" / "*" / "*.parquet")
    shards = shards.explode("negatives", "negative_kinds", empty_as_null=False)

    def get_negatives(typed, kind):
        return set(shards.filter(misspelled=typed, negative_kinds=kind)["negatives"])

    assert "知了" in get_negatives("冶疗", "homophone")
    assert "隐约" in get_negatives("因乐", "homophone")
    assert "治病" in get_negatives("冶疗", "look-alike")
    assert not ((shards["negatives"] == shards["correct"]) | (shards["negatives"] == shards["misspelled"])).any()


def test_import_assigns_language_and_kind(tmp_path):
    rows = "misspelled,correct\n布络芬,布洛芬\n在,再\n會計,会计\nrecieve,receive\n"
    (tmp_path / "known.csv").write_text(rows, encoding="utf-8")
    pairs.import_pairs(tmp_path / "known.csv", tmp_path / "out")
    imported = pl.read_parquet(tmp_path / "out" / "imported.parquet")
    assert {typed: (kind, lang) for typed, _, kind, lang in imported.rows()} == {
        "布络芬": ("typo", "zh"),
        "在": ("real-word", "zh"),
        "會計": ("variant", "zh"),
        "recieve": ("typo", "en"),
    }


@pytest.mark.parametrize("character", ["好", "𠮷"])
def test_single_character_log_has_no_pairs(mine_rows, character):
    assert mine_rows([character]) == {}


def test_lang_option_selects_language(mine_rows):
    english = ["baggage allowance"] * 20 + ["baggage alowance"]
    assert list(mine_rows([*english, "會計"], lang="en")) == ["alowance"]
    assert list(mine_rows([*english, *(f"bag{'!' * size}" for size in range(200)), "會計"], lang="zh")) == ["會計"]
    with pytest.raises(pairs.PairsError, match="no Chinese"):
        mine_rows(english, lang="zh")


def test_english_log_with_one_chinese_line_does_not_import_numba(write_log, tmp_path):
    log = write_log([f"baggage allowance {number}" for number in range(200)] + ["alowance", "你好"])
    script = f"import sys, pairs; pairs.mine({str(log)!r}); pairs.score(); pairs.negatives(); print(list(sys.modules))"
    process = subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, capture_output=True, text=True)
    assert "pairs.shards.writer" in process.stdout
    assert "numba" not in process.stdout
