import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pairs
from pairs.model import layout

LINES = ["my blendr arived damaged", "", "wireless keyboard", "x", "😀", "is the waterprof jaket available " * 30]


def get_suggestions(model, word, **options):
    return [suggestion.text for suggestion in model.suggest([word], **options)[0]]


@pytest.mark.parametrize(
    ("typed", "expected"), [("refrigirator", "refrigerator"), ("Recieve", "receive"), ("kovantti", "kovanti")]
)
def test_suggest_ranks_intended_word_first(model, typed, expected):
    assert get_suggestions(model, typed)[0] == expected


@pytest.mark.parametrize(("typed", "expected"), [("fizzishun", "physician"), ("NUMONIA", "pneumonia")])
def test_suggest_includes_intended_word_for_phonetic_misspelling(model, typed, expected):
    assert expected in get_suggestions(model, typed, top=20)


def test_suggest_returns_nothing_for_gibberish(model):
    assert model.suggest(["vvkqjx", "qz" * 20, ""]) == [[], [], []]


def test_suggest_ranks_only_custom_lexicon(model):
    assert get_suggestions(model, "kombuca", lexicon=["Kombucha", "banana"]) == ["kombucha", "banana"]


def test_suggest_includes_added_words(model):
    assert "kombucha" not in get_suggestions(model, "kombuca")
    model.add_words(["kombucha"])
    assert get_suggestions(model, "kombuca")[0] == "kombucha"


def test_embed_returns_unit_vectors(model):
    assert np.linalg.norm(model.embed(LINES), axis=1) == pytest.approx(np.ones(len(LINES)), abs=1e-5)
    assert model.embed([]).shape == (0, 128)


def test_embed_maps_misspelled_text_near_correct_text(model):
    texts = ["waterprof jaket for childrn", "waterproof jacket for children", "cancel my order"]
    typed, clean, unrelated = model.embed(texts)
    assert typed @ clean > 0.9 > 0.4 > typed @ unrelated


def test_results_are_independent_of_batch(model, trained_workdir):
    unbatched = np.concatenate([pairs.load(trained_workdir).embed([line]) for line in LINES])
    assert model.embed(LINES) == pytest.approx(unbatched, abs=1e-5)
    batched = model.suggest(["electroencefalography", "jaket"])[1]
    assert get_suggestions(model, "jaket") == [suggestion.text for suggestion in batched]


def test_embed_includes_tokens_after_first_window(model):
    prefix = "the " * 10 * layout.WINDOW_SIZE
    matching, unrelated = model.embed([prefix + "refrigirator " * 20, prefix + "guitarr " * 20])
    refrigerator_vector = model.embed(["refrigerator"])[0]
    assert matching @ refrigerator_vector > unrelated @ refrigerator_vector + 0.05


def test_embed_bypasses_modulator_for_correct_text(model, trained_workdir, tmp_path):
    model_directory = shutil.copytree(trained_workdir / "model", tmp_path / "model")
    (model_directory / "modulator.onnx").unlink()
    texts = ["my blender is broken"]
    assert pairs.load(model_directory).embed(texts) == pytest.approx(model.embed(texts))
    with pytest.raises(FileNotFoundError):
        pairs.load(model_directory).embed(["my blendr is broken"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text() | st.text("teh recivA'’ \t\\n.", max_size=40), max_size=5))
def test_arbitrary_text_has_finite_embedding_and_changes_only_within_spans(model, texts):
    assert np.isfinite(model.embed(texts)).all()
    for text, correction in zip(texts, model.correct(texts), strict=True):
        rebuilt = text
        for span in reversed(correction.spans):
            assert text[span.start : span.end] == span.typed != span.fix
            rebuilt = rebuilt[: span.start] + span.fix + rebuilt[span.end :]
        assert rebuilt == correction.text


def test_embed_rejects_single_string(model):
    with pytest.raises(pairs.PairsError, match="not one string"):
        model.embed("hello")


def test_inference_does_not_import_torch(trained_workdir):
    script = f"""
import sys, pairs
model = pairs.load({str(trained_workdir)!r})
model.embed(["a blendr"]), model.correct(["a blendr"]), model.suggest(["blendr"])
assert not {{"torch", "transformers", "pairs_trainers"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_load_rejects_newer_format_version(trained_workdir, tmp_path):
    metadata = json.loads((trained_workdir / "model" / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(metadata | {"format": 99}))
    with pytest.raises(pairs.PairsError, match="Upgrade pairs"):
        pairs.load(tmp_path)
