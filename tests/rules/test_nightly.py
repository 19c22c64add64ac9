import subprocess
import sys

import polars as pl
import pytest

import pairs

# Runs the CLI where importing PyTorch fails.
CLI_WITHOUT_TORCH_SCRIPT = "import sys; sys.modules['torch'] = None; from pairs.cli import main; main()"


def run_cli(*arguments, cwd):
    command = [sys.executable, "-c", CLI_WITHOUT_TORCH_SCRIPT, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def test_diff_reports_reason_for_each_change(shop_workdir, catalog, import_rows, set_confidence, tmp_path):
    pairs.export("solr", shop_workdir, out=(old := tmp_path / "old.txt"))
    old.write_text(old.read_text().replace("gardenhose", "ketle") + "kitchen => kitten\n")
    pairs.decide(shop_workdir, reject="mascarra", retarget={"masscarra": "mascaras"})
    import_rows(("refrigirator", "fridge"))
    set_confidence(shop_workdir, "blendr", 0.55)
    diff = pairs.diff(old, shop_workdir, catalog=catalog)
    assert {
        typed: (change, reason.split(", at")[0])
        for typed, change, reason in diff.changes["misspelled", "change", "reason"].rows()
    } == {
        "blendr": ("dropped", "its confidence fell to 0.55"),
        "gardenhose": ("added", "mined"),
        "ketle": ("dropped", "no longer seen in the logs"),
        "keybord": ("dropped", "the catalogue has the typed form"),
        "kitchen": ("dropped", "a dictionary word"),
        "mascarra": ("dropped", "rejected in review"),
        "masscarra": ("retargeted", "chosen in review"),
        "refrigirator": ("retargeted", "imported"),
    }
    assert diff.churn == 5 / 7


def test_diff_rejects_file_without_rules(shop_workdir, catalog):
    with pytest.raises(pairs.PairsError, match="Cannot detect the rule format"):
        pairs.diff(catalog, shop_workdir)


def test_nightly_updates_rules_file_until_churn_limit(write_queries, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_queries("logs/2024-03-01.csv")
    first_run = run_cli("run", "nightly", "logs", cwd=tmp_path)
    assert (first_run.returncode, first_run.stdout) == (0, ""), first_run.stderr
    deployed_text = (tmp_path / "synonyms.txt").read_text()
    assert "blendr => blendr, blender\n" in deployed_text

    removed_query = {"large refrigirator": 0}
    write_queries("logs/2024-03-30.csv", removed_query)
    assert pairs.run("nightly", "logs")["nightly"]["churn"] == 0
    write_queries("logs/2024-03-31.csv", removed_query | {"red blender": 601})
    with pytest.raises(pairs.PairsError, match=r"The churn is 16.67%.*synonyms.txt is unchanged"):
        pairs.run("nightly", "logs")
    assert (tmp_path / "synonyms.txt").read_text() == deployed_text
    assert pl.read_csv("out/changes.csv")["misspelled", "reason"].rows() == [
        ("refrigirator", "no longer seen in the logs")
    ]
    diff_process = run_cli("diff", "synonyms.txt", "--max-churn", "0.1", cwd=tmp_path)
    assert (diff_process.returncode, "refrigirator" in diff_process.stdout) == (1, True)
    assert not (tmp_path / "out" / "shards").exists()


def test_nightly_fails_on_broken_query(shop_workdir, catalog, tmp_path):
    out = tmp_path / "my typos.json"
    recipe = f"[rules]\ncatalog = '{catalog}'\n[nightly]\nformat = 'elasticsearch'\nout = '{out}'\n"
    (tmp_path / "recipe.toml").write_text(recipe)
    assert pairs.run(tmp_path / "recipe.toml", workdir=shop_workdir)["nightly"]["broken"] == 0
    pairs.decide(shop_workdir, accept="keybord")
    with pytest.raises(pairs.PairsError, match=r"2 of 1,875 queries would break.* --out '.*my typos.json' "):
        pairs.run(tmp_path / "recipe.toml", workdir=shop_workdir)
    assert "keybord" not in out.read_text()
    assert run_cli("replay", "--catalog", catalog, "--max-broken", "0", cwd=tmp_path).returncode == 1


def test_nightly_preserves_untracked_rules_file(shop_workdir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "synonyms.txt").write_text("tv, television\n")
    with pytest.raises(pairs.PairsError, match="was not written from"):
        pairs.run("nightly")
    assert (tmp_path / "synonyms.txt").read_text() == "tv, television\n"


def test_nightly_replaces_stdout_export_unless_edited(shop_workdir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stdout_export = run_cli("export", "solr", "--out", "-", cwd=tmp_path).stdout
    pairs.decide(shop_workdir, reject="blendr")
    pairs.export("solr", shop_workdir)
    (deployed_path := tmp_path / "synonyms.txt").write_text(stdout_export + "tv, television\n")
    with pytest.raises(pairs.PairsError, match="has been changed"):
        pairs.run("nightly")
    deployed_path.write_text(stdout_export)
    pairs.run("nightly")
    assert deployed_path.read_text() == stdout_export.replace("blendr => blendr, blender\n", "") != stdout_export


def test_nightly_fails_on_empty_catalog(shop_workdir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "feed.csv").write_text("id,text\n1,\n")
    (tmp_path / "recipe.toml").write_text("[rules]\ncatalog = 'feed.csv'\n[nightly]\n")
    with pytest.raises(pairs.PairsError, match="has no row with a word"):
        pairs.run("recipe.toml")
    assert not (tmp_path / "synonyms.txt").exists()
