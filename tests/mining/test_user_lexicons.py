import pytest

import pairs
from pairs.config import MineConfig
from pairs.mining.types import UserLexicons

NIGHTLY_RECIPE = '[nightly]\nout = "synonyms.txt"\nmax_churn = 1.0\n'


@pytest.mark.parametrize("rows", ["", "1,\n2, \n"])
def test_catalog_without_text_is_rejected(rows, tmp_path):
    (tmp_path / "feed.csv").write_text("id,text\n" + rows)
    with pytest.raises(pairs.PairsError, match="has no row with a `text`"):
        UserLexicons.from_config(MineConfig(catalog=str(tmp_path / "feed.csv")))


def test_run_reuses_previous_word_lists_unless_recipe_overrides_them(write_log, tmp_path, monkeypatch):
    log, workdir = write_log(["please recieve the parcel"] + ["please receive the parcel"] * 50), tmp_path / "out"
    monkeypatch.chdir(tmp_path)
    (tmp_path / "brands.txt").write_text("recieve\n")
    pairs.mine(log, workdir, protect="brands.txt")
    monkeypatch.chdir(workdir)
    for settings, is_rule_expected in (("", False), ('[mine]\nprotect = ""\n', True)):
        (tmp_path / "recipe.toml").write_text(NIGHTLY_RECIPE + settings)
        pairs.run(tmp_path / "recipe.toml", log, workdir)
        assert ("recieve" in (workdir / "synonyms.txt").read_text()) == is_rule_expected
