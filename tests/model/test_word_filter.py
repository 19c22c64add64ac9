import shutil

import pairs
from pairs.model.word_filter import WordFilter
from pairs.workdir import Workdir


def test_filter_has_no_false_negatives_and_few_false_positives(tmp_path):
    words = [f"word{index}" for index in range(2000)]
    WordFilter.from_words(words).save(tmp_path)
    loaded = WordFilter.load(tmp_path)
    assert loaded.has_words(words).all()
    assert 0 < loaded.has_words([f"other{index}" for index in range(20_000)]).mean() < 0.01


def test_filter_from_workdir_omits_paired_words(mine_rows, tmp_path):
    mined_pairs = mine_rows(["garden refrigerator"] * 50 + ["garden refrigirator", "ask okonkwo"])
    assert list(mined_pairs) == ["refrigirator"]
    unpaired = WordFilter.from_workdir(Workdir(tmp_path / "mined"))
    assert unpaired.has_words(["okonkwo", "garden", "refrigirator"]).tolist() == [True, True, False]


def test_correct_keeps_word_in_filter(trained_workdir, tmp_path):
    model_directory, line = shutil.copytree(trained_workdir / "model", tmp_path / "model"), "the electrric kettle"
    assert pairs.load(model_directory).correct([line], known_pairs=False)[0].text == "the electric kettle"
    WordFilter.from_words(["electrric"]).save(model_directory)
    assert pairs.load(model_directory).correct([line], known_pairs=False)[0].text == line
