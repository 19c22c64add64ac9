import polars as pl
import pytest

import pairs
from pairs.languages.en import sample as shop
from pairs.scoring.scorer import PAIRS_SCHEMA


def read_pairs(workdir):
    return pl.read_parquet(workdir / "pairs.parquet")


def test_score_maps_sample_misspellings_to_sample_vocabulary(sharded_workdir):
    templates = [*shop._QUERIES, *(text for texts in shop._REQUESTS.values() for text in texts)]
    valid_words = set(
        " ".join([shop._PRODUCTS, shop._QUALITIES, shop._BRANDS, *templates]).lower().replace("-", " ").split()
    )
    mined, words = read_pairs(sharded_workdir), set(pl.read_parquet(sharded_workdir / "words.parquet")["word"])
    assert mined.schema == PAIRS_SCHEMA
    assert not valid_words & set(mined["misspelled"])
    assert sum(set(correction.split()) <= valid_words for correction in mined["correct"]) > 0.97 * len(mined)
    assert len(mined) > 0.8 * len(words - valid_words)


def test_higher_threshold_selects_subset_by_confidence(workdir):
    before = read_pairs(workdir)
    summary = pairs.score(workdir, min_conf=0.95)
    assert read_pairs(workdir).equals(before.filter(pl.col("confidence") >= 0.95))
    assert 0 < summary["pairs"] < len(before)
    assert summary["pairs"] + sum(summary["dropped"].values()) == len(pl.read_parquet(workdir / "scores.parquet"))


def test_corrections_contain_no_misspelled_word(sharded_workdir):
    mined = read_pairs(sharded_workdir).filter(pl.col("kind").is_in(["typo", "spacing"]))
    assert not {word for correction in mined["correct"] for word in correction.split()} & set(mined["misspelled"])


def test_linear_scorer_returns_weighted_sum(workdir):
    pairs.score(workdir, scorer="linear")
    mined = read_pairs(workdir)
    expected = 0.4 * mined["score_edit"] + 0.3 * mined["score_phonetic"] + 0.3 * mined["score_pmi"]
    assert mined["confidence"].to_list() == pytest.approx(expected.to_list())
    assert 0.6499 <= mined["confidence"].min() <= mined["confidence"].max() <= 0.8001


def test_score_rejects_threshold_out_of_range(workdir):
    with pytest.raises(pairs.PairsError, match="min_conf"):
        pairs.score(workdir, min_conf=65)


def test_explain_reports_competing_candidates_and_reasons(mine_rows, tmp_path):
    mine_rows(["red blendr", "kubelets", "vvkqjx"] + ["red blender", "kubelet", "red bend", "red blends"] * 50)

    def explain_word(word):
        return pairs.explain(word, tmp_path / "mined")

    explanation = explain_word("Blendr")
    assert explanation.verdict == "paired with blender (typo)"
    assert (explanation.count, explanation.examples) == (1, ["red blendr"])
    assert "another candidate ranks higher" in str(explanation)
    assert "an inflection of the same word" in str(explain_word("kubelets"))
    assert explain_word("red").verdict == "no pair: a dictionary word"
    assert explain_word("vvkqjx").verdict == "no pair: no candidate was found"
    assert explain_word("absent").verdict == "no pair: not a word of these logs"
