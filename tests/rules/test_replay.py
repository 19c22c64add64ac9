import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pairs
from pairs.config.rules import RuleLimits
from pairs.rules.catalog import Catalog
from pairs.rules.terms import extract_terms

TEXTS = st.lists(st.lists(st.sampled_from(["red", "Red,", "hose", "big", "the", "米", "x"]), max_size=4).map(" ".join))


@settings(max_examples=15)
@given(TEXTS, TEXTS)
def test_count_hits_requires_every_query_term(titles, queries):
    def split_words(text):
        return set(text.lower().replace(",", "").split()) - {"the"}

    hits = Catalog(pl.Series(titles, dtype=str)).count_hits(extract_terms(pl.Series(queries, dtype=str)))
    assert list(hits) == [
        sum(set() < split_words(query) <= split_words(title) for title in titles) for query in queries
    ]


def test_replay_weights_outcomes_and_gaps_by_count(shop_workdir, catalog):
    replay = pairs.replay(workdir=shop_workdir, catalog=catalog)
    assert [replay.count_queries(outcome) for outcome in ("rescued", "changed", "broken", "unhelped")] == [18, 0, 0, 7]
    assert replay.queries.row(0) == ("rescued", 9, "black mascarra", "mascarra => mascara", 0, 1)
    assert replay.gaps.rows() == [("refrigerator", 4, "refrigirator")]
    assert "call □ about my blendr" in replay.queries["query"].str.replace_all("□(-□)*", "□")
    replay.check_limits(RuleLimits(max_broken=0))


def test_only_reviewed_rules_break_or_change_queries(shop_workdir, catalog, import_rows):
    import_rows(("keybord", "keyboard"), ("red blender", "glass blender"))
    pairs.replay(workdir=shop_workdir, catalog=catalog).check_limits(RuleLimits(max_broken=0))
    pairs.decide(shop_workdir, accept=["keybord", "red blender"])
    replay = pairs.replay(workdir=shop_workdir, catalog=catalog)
    assert (replay.count_queries("broken"), replay.count_queries("changed")) == (2, 600)
    replay.check_limits(RuleLimits(max_broken=0.01))
    with pytest.raises(pairs.PairsError, match=r"2 of 1,875 queries would break.*keybord => keyboard"):
        replay.check_limits(RuleLimits(max_broken=0))


def test_max_broken_requires_catalog(shop_workdir):
    replay = pairs.replay(workdir=shop_workdir)
    assert replay.count_queries("rewritten") == 27
    with pytest.raises(pairs.PairsError, match="--catalog"):
        replay.check_limits(RuleLimits(max_broken=0))


def test_coverage_counts_new_typos_in_held_out_logs(shop_workdir, write_log):
    log = write_log(["red blender", "large refrigerator"] * 50 + ["red blendr"] * 3 + ["large refrigerater"])
    assert pairs.replay(log, shop_workdir).coverage == (2, 1, 4, 3)


def test_chinese_rules_match_inside_line(import_rows, write_log, tmp_path):
    (tmp_path / "titles.csv").write_text("text\n拜耳阿司匹林肠溶片\n", encoding="utf-8")
    # Too few Han characters to trigger character mining, which this test does not cover.
    log = write_log(["阿斯匹林片"] * 2 + [f"kettle {a}{b}" for a in "abcdefghijklm" for b in "abcdefghijklm"])
    replay = pairs.replay(log, import_rows(("阿斯匹林", "阿司匹林")), catalog=tmp_path / "titles.csv")
    assert replay.queries.rows() == [("rescued", 2, "阿斯匹林片", "阿斯匹林 => 阿司匹林", 0, 1)]


def test_coverage_reports_logs_without_typos(shop_workdir, write_log):
    assert str(pairs.replay(write_log(["red blender"]), shop_workdir).coverage) == "No typo was found in these logs."
