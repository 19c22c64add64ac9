"""A change to the content of an input file invalidates the stages that read the file."""

import json
import os
import shutil
from pathlib import Path

import pytest

import pairs
from pairs.config import MineConfig
from pairs.workdir import MINE, TRAIN, Workdir

SETTINGS = {"protect": "protect.txt", "lexicon": "lexicon.txt", "catalog": "catalog.csv"}
WORD_LIST = "# brands\nsnaxxo\nTX-450B\nAcme Corp\no'neil\n3/4\nc++\n蓝芽\n會計\nnike跑鞋\njalapeño\n"
FILES = {
    "log.csv": "query,count\nred blender,600\nred blendr,3\nkeyboard,500\nkeybord,3\n",
    "protect.txt": WORD_LIST,
    "lexicon.txt": WORD_LIST,
    "catalog.csv": "text\nred blender\nkeyboard\nmascarra brush\n",
    "known.csv": "misspelled,correct\nmascarra,mascara\n",
}


@pytest.fixture(params=["digest", "size and mtime"])
def project(request, tmp_path, monkeypatch):
    """The current directory, with inputs and a scored workdir whose manifest has either fingerprint format."""
    (directory := tmp_path / "project").mkdir()
    monkeypatch.chdir(directory)
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")
    pairs.mine("log.csv", **SETTINGS)
    pairs.score()
    if request.param == "size and mtime":
        manifest = json.loads((path := Path("out/mine.manifest.json")).read_text())
        statuses = {name: Path(name).stat() for name in manifest["sources"]}
        fingerprints = {name: f"{status.st_size} bytes at {status.st_mtime_ns}" for name, status in statuses.items()}
        path.write_text(json.dumps(manifest | {"sources": fingerprints}))
    return directory


def export_words(workdir="out"):
    return set(pairs.export("jsonl", workdir).rules["misspelled"])


@pytest.mark.parametrize(
    "text", [WORD_LIST + "blendr\n", WORD_LIST.replace("snaxxo", "blendr")], ids=["added", "same size"]
)
@pytest.mark.parametrize("name", ["protect.txt", "lexicon.txt"])
def test_edited_word_list_blocks_export_until_mined_again(project, name, text):
    pairs.negatives()
    Path(name).write_text(text, encoding="utf-8")
    for command in (
        export_words,
        pairs.score,
        pairs.train,
        lambda: pairs.export("dataset", out="dataset"),
        lambda: pairs.run("quick"),
    ):
        with pytest.raises(pairs.PairsError, match=rf"{name} has changed .* Run `pairs mine"):
            command()
    pairs.mine("log.csv", **SETTINGS)
    pairs.score()
    assert export_words() == {"keybord"}


def test_touched_files_and_changed_logs_do_not_block_export(project):
    assert Workdir("out").is_current(MINE, MineConfig(**SETTINGS), [Path("log.csv")])
    for name in FILES:
        os.utime(name, (0, 0))
    Path("log.csv").write_text("query,count\nrotated,1\n")
    pairs.score()
    assert export_words() == {"blendr", "keybord"}


def test_touched_files_are_up_to_date(project):
    pairs.mine("log.csv", **SETTINGS)
    for name in FILES:
        os.utime(name, (0, 0))
    assert Workdir("out").is_current(MINE, MineConfig(**SETTINGS), [Path("log.csv")])


def test_edited_catalog_applies_with_a_warning(project, caplog):
    Path("catalog.csv").write_text("text\nBlendr Pro\n")
    assert export_words() == {"keybord"}
    assert "catalog.csv has changed" in caplog.text


def test_workdir_without_its_inputs_exports_using_recorded_words(project, tmp_path, monkeypatch):
    pairs.import_pairs("known.csv")
    monkeypatch.chdir(tmp_path)
    shutil.move(project / "out", "moved")
    shutil.rmtree(project)
    assert export_words("moved") == {"blendr", "keybord"}  # "mascarra" is excluded as a recorded catalog word


def test_copied_project_checks_copied_protect_file(project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "copy", copy_function=shutil.copyfile))
    assert export_words() == {"blendr", "keybord"}
    Path("protect.txt").write_text("blendr\n")
    with pytest.raises(pairs.PairsError, match=r"protect\.txt has changed"):
        export_words()


def test_edited_import_blocks_export(project):
    pairs.import_pairs("known.csv")
    Path("known.csv").write_text("misspelled,correct\nteh,the\n")
    with pytest.raises(pairs.PairsError, match="Run `pairs import"):
        export_words()


def test_trained_model_stays_current(project):
    pairs.negatives()
    with Workdir("out").write_stage(TRAIN) as staging:
        (staging.path / "model").mkdir()
    Path("protect.txt").write_text("blendr\n")
    assert Workdir("out").require_stage(TRAIN)
