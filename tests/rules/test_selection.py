import json
from itertools import islice, product

import pytest

import pairs


def test_rules_are_confident_non_word_errors(shop_workdir, export_rules):
    assert export_rules(shop_workdir) == {
        "blendr": "blender",
        "gardenhose": "garden hose",
        "keybord": "keyboard",
        "mascarra": "mascara",
        "masscarra": "mascara",
        "refrigirator": "refrigerator",
    }
    assert {"a variant", "contains a stop word"} <= pairs.export("solr", shop_workdir).exclusion_counts.keys()


def test_imported_rules_exclude_real_words_chains_and_ambiguous_pairs(import_rows, export_rules):
    workdir = import_rows(
        *[("form", "from"), ("在", "再"), ("會計", "会计"), ("shrts", "shirts"), ("shrts", "shorts")],
        *[("ketle", "ketttle"), ("ketttle", "kettle"), ("xqa", "xqb"), ("xqb", "xqa"), ("redketttle", "red ketttle")],
        *[("阿斯匹林", "阿司匹林"), ("阿斯匹林平", "阿斯匹林片")],
    )
    assert export_rules(workdir) == {"ketttle": "kettle", "阿斯匹林": "阿司匹林"}


def test_imported_pairs_override_mined_pairs(shop_workdir, import_rows, export_rules):
    rules = export_rules(import_rows(("blendr", "blends"), ("keybordd", "keybord")))
    assert (rules["blendr"], rules["keybordd"], "keybord" in rules) == ("blends", "keybord", False)


def test_imported_misspelling_frequent_in_logs_requires_review(write_queries, import_rows, export_rules, tmp_path):
    pairs.mine(write_queries("log.csv", {"grep logs": 40}), tmp_path / "out")
    pairs.score(tmp_path / "out")
    workdir = import_rows(("grep", "grippe"))
    assert "grep" not in export_rules(workdir)
    assert "grep 40\n" in pairs.export("symspell", workdir).text
    pairs.decide(workdir, accept="grep")
    assert export_rules(workdir)["grep"] == "grippe"


def test_protected_word_is_excluded_even_if_imported(shop_directory, import_rows, export_rules, tmp_path):
    (tmp_path / "protect.txt").write_text("blendr\n")
    pairs.mine(shop_directory / "log.csv", tmp_path / "out", protect=tmp_path / "protect.txt")
    pairs.score(tmp_path / "out")
    rules = export_rules(import_rows(("blendr", "blender"), ("blendr jug", "blender jug")))
    assert "mascarra" in rules
    assert not [typed for typed in rules if "blendr" in typed]


def test_mined_catalog_is_resolved_from_any_directory(shop_directory, import_rows, export_rules, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    titles = tmp_path / "titles.csv"
    titles.write_text("text\nred blender\n")
    pairs.mine(shop_directory / "log.csv", catalog="titles.csv")
    pairs.score()
    monkeypatch.chdir(shop_directory)
    assert "blendr" in export_rules(tmp_path / "out")
    titles.write_text("text\nBlendr Pro\n")
    assert "blendr" not in export_rules(tmp_path / "out")
    titles.unlink()
    with pytest.raises(pairs.PairsError, match="--catalog"):
        export_rules(tmp_path / "out")


def test_rule_threshold_has_hysteresis(shop_workdir, export_rules, set_confidence):
    is_rule = []
    for confidence in (0.88, 0.91, 0.88, 0.7, 0.6, 0.3, 0.88):
        set_confidence(shop_workdir, "blendr", confidence)
        is_rule.append("blendr" in export_rules(shop_workdir))
    assert is_rule == [False, True, True, True, False, False, False]


def test_higher_threshold_applies_immediately_and_keeps_history(shop_workdir, export_rules, set_confidence):
    set_confidence(shop_workdir, "blendr", 0.92)
    assert "blendr" in export_rules(shop_workdir)
    assert "blendr" not in export_rules(shop_workdir, min_conf=0.95)
    set_confidence(shop_workdir, "blendr", 0.85)
    assert "blendr" in export_rules(shop_workdir)


def test_keep_retains_rules_of_other_workdir(shop_workdir, export_rules, set_confidence, tmp_path):
    (old := tmp_path / "old.txt").write_text("blendr => blendr, blender\n")
    set_confidence(shop_workdir, "blendr", 0.8)
    assert "blendr" not in export_rules(shop_workdir)
    assert "blendr" in export_rules(shop_workdir, keep=old)


def test_threshold_below_pair_threshold_is_rejected(shop_workdir):
    with pytest.raises(pairs.PairsError, match=r"--min-conf 0\.3"):
        pairs.export("solr", shop_workdir, min_conf=0.3)


def test_rule_id_depends_only_on_misspelling(shop_workdir, import_rows):
    def export_ids():
        return dict(pairs.export("jsonl", shop_workdir).rules["misspelled", "id"].rows())

    before = export_ids()
    import_rows(("aaple", "apple"), ("blendr", "blends"))
    assert before.items() < export_ids().items()
    assert before["blendr"] == "r85703f96d7751000"


def test_elasticsearch_export_keeps_most_frequent_rules(shop_workdir, import_rows):
    words = ["".join(letters) for letters in islice(product("bcdfg", repeat=7), 10_000)]
    exported = pairs.export("elasticsearch", import_rows(*((word, "kettle") for word in words)))
    entries = json.loads(exported.text)["synonyms_set"]
    assert len({entry["id"] for entry in entries}) == len(entries) == 10_000
    assert entries[-1]["synonyms"] == "refrigirator => refrigirator, refrigerator"
    assert "Excluded 6: over the limit of 10,000 rules per set" in str(exported)
    assert pairs.export("solr", shop_workdir).count == 10_006


def test_export_replaces_only_unmodified_export(shop_workdir, tmp_path):
    out = tmp_path / "synonyms.txt"
    pairs.export("codespell", shop_workdir, out=out)
    pairs.export("solr", shop_workdir, out=out)
    out.write_text(edited := out.read_text() + "tv, television\n")
    with pytest.raises(pairs.PairsError, match="--overwrite"):
        pairs.export("solr", shop_workdir, out=out)
    assert out.read_text() == edited
    assert pairs.export("solr", shop_workdir, out=out, overwrite=True).text == out.read_text()
    with pytest.raises(pairs.PairsError, match="workdir's own files"):
        pairs.export("solr", shop_workdir, out=shop_workdir / "decisions.jsonl", overwrite=True)


def test_artifact_formats_require_output_path(workdir, tmp_path):
    assert pairs.export("triplets", workdir, out=tmp_path / "triplets").count > 1000
    with pytest.raises(pairs.PairsError, match="--out"):
        pairs.export("dataset", workdir)
