import json
import shutil

import pytest

import pairs
import pairs.training
from pairs.config import TrainConfig


def test_run_skips_current_stages_and_keeps_their_config(trained_workdir, tmp_path):
    workdir = shutil.copytree(trained_workdir, tmp_path / "out")
    assert pairs.run("quick", workdir=workdir) == dict.fromkeys(["score", "negatives", "train", "eval"])


def test_run_rejects_unknown_recipe_key(tmp_path):
    (tmp_path / "recipe.toml").write_text("[score]\nmin_confidence = 0.5\n")
    with pytest.raises(pairs.PairsError, match="unknown field `min_confidence`"):
        pairs.run(tmp_path / "recipe.toml", workdir=tmp_path)


def test_evaluate_compares_model_with_baselines_on_labeled_file(trained_workdir, tmp_path):
    workdir = shutil.copytree(trained_workdir, tmp_path / "out")
    (file := tmp_path / "known.csv").write_text("misspelled,correct\nrefrigirator,refrigerator\nblendr,zebra\n")
    rankers = pairs.evaluate(file, workdir)[str(file)]["rankers"]
    assert rankers["model"] == rankers["edit distance"] == {"hit@1": 0.5, "hit@10": 0.5}
    assert json.loads((workdir / "metrics.json").read_text())["sets"]["test shards"]["rankers"]["model"]["hit@1"] > 0.85


def test_run_uses_recipe_config_for_stale_model(trained_workdir, tmp_path, monkeypatch):
    workdir, configs = shutil.copytree(trained_workdir, tmp_path / "out"), []
    pairs.score(workdir, min_conf=0.9)

    def interrupt_training(config, _):
        configs.append(config)
        raise KeyboardInterrupt

    monkeypatch.setattr(pairs.training, "train_model", interrupt_training)
    with pytest.raises(KeyboardInterrupt):
        pairs.run("default", workdir=workdir)
    assert configs == [TrainConfig()]
    assert json.loads((workdir / "score.manifest.json").read_text())["config"]["min_conf"] == 0.9
