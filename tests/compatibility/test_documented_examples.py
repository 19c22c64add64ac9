"""The Python examples in the documentation of commit 5ee1ed9 run unchanged on that commit's workdir."""

import ast
import inspect
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pairs


@pytest.fixture
def run_example(unpack_project, documented_examples, tmp_path, monkeypatch):
    """Return a function that executes the blocks of one page or notebook, in order.

    The function returns the global variables, and the value of each top-level expression, keyed by its source text.
    """
    unpack_project("english")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def execute_page(page, **variables):
        values = {}
        for block in documented_examples[page]:
            for statement in ast.parse(block).body:
                source = ast.get_source_segment(block, statement)
                if isinstance(statement, ast.Expr):
                    values[source] = eval(compile(source, page, "eval"), variables)
                else:
                    exec(compile(source, page, "exec"), variables)
        return variables, values

    return execute_page


def test_model_page(run_example):
    variables, values = run_example("docs/model.md")
    assert values['model.suggest(["refrigirator"], top=3)'][0][0].text == "refrigerator"
    assert values["fixed.text"] == "Wait,  is it broken?"
    (span,) = values["fixed.spans"]
    assert (span.start, span.end, span.typed, span.fix) == (13, 18, "brokn", "broken")
    assert 0 < span.confidence <= 1
    assert np.linalg.norm(values['model.embed(["garden hoze", "hose"])'], axis=1) == pytest.approx([1, 1], abs=1e-3)
    assert variables["model"].suggest(["kombuca"])[0][0].text == "kombucha"
    assert variables["model"].correct(["kombucha snaxx"])[0].text == "kombucha snaxx"


def test_search_page(run_example):
    _, values = run_example("docs/search.md")
    assert values["result.did_you_mean"] == "garden hose 50ft"
    top_hit = values["result.hits"][0]
    assert (top_hit.id, top_hit.text) == ("1042", "5/8 in. x 50 ft. Garden Hose")
    assert top_hit.score > 0


def test_tasks_page(run_example):
    _, values = run_example("docs/tasks.md", pairs=pairs)
    assert list(values.values()) == [[["O", "B-Chemical", "O"]]]


def test_integrations_page(run_example):
    texts, labels = ["garden hose", "I want a refund"] * 5, ["query", "request"] * 5
    _, values = run_example("docs/integrations.md", texts=texts, labels=labels)
    pipeline, embeddings, _ = values.values()
    assert pipeline.predict(texts).tolist() == labels
    np.testing.assert_allclose(embeddings, pairs.load("out").embed(["garden hoze"]), atol=1e-5)
    assert Path("encoder/modules.json").exists()


def test_search_notebook(run_example):
    _, values = run_example("notebooks/typo_tolerant_search.ipynb")
    assert values['pl.DataFrame(result.hits, orient="row")']["text"][0] == "iPhone 14 Pro Max"


def test_classifier_notebook(run_example, monkeypatch):
    # The workdir holds the task that the notebook trains, so the call is only checked against the signature.
    monkeypatch.setattr(pairs, "finetune", inspect.signature(pairs.finetune).bind)
    variables, _ = run_example("notebooks/robust_classifier.ipynb")
    assert variables["classifier"].predict(variables["texts"])[0].label == "refund"


def test_corpus_notebook(run_example):
    variables, _ = run_example("notebooks/explore_a_corpus.ipynb")
    assert variables["found"].filter(pl.col("correct") == "refrigerator").height
