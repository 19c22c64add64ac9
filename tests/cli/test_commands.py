import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import polars as pl
import pytest
from nbclient import NotebookClient

import pairs


def run_cli(*arguments, cwd=None, stdin=b"", stdout=subprocess.PIPE):
    command = [Path(sys.executable).with_name("pairs"), *map(str, arguments)]
    return subprocess.run(command, input=stdin, stdout=stdout, stderr=subprocess.PIPE, cwd=cwd, check=False)


def test_each_stage_runs_with_defaults_and_prints_next_command(sample_directory, tmp_path):
    steps = [
        (("mine", sample_directory / "log.jsonl"), "score"),
        (("score", "--min-conf", "0.65"), "negatives"),
        (("negatives",), "train"),
    ]
    for arguments, next_command in steps:
        process = run_cli(*arguments, cwd=tmp_path)
        assert (process.returncode, process.stdout) == (0, b"")
        assert process.stderr.decode().splitlines()[-1] == f"Next: pairs {next_command}"
    assert b"a dictionary word" in run_cli("explain", "blender", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score"], "Run `pairs mine LOG...` first"),
        (["mine", "absent.jsonl"], "There is no file 'absent.jsonl'"),
        (["suggest", "teh"], "Run `pairs train`"),
        (["run", "fast"], "one of: backbone, chinese, default"),
        (["diff", "absent.txt"], "Error: absent.txt: No such file or directory."),
        (["correct", "is it brokn"], "echo TEXT | pairs correct"),
        (["run", "quick"], "nothing to continue"),
    ],
)
def test_user_error_prints_one_line_without_traceback(arguments, message, tmp_path):
    process = run_cli(*arguments, cwd=tmp_path)
    assert process.returncode == 1
    assert message in process.stderr.decode()
    assert process.stderr.count(b"\n") == 1


def test_mine_reads_compressed_stdin(tmp_path):
    process = run_cli("mine", cwd=tmp_path, stdin=gzip.compress(b"Query;Count\r\nblender;3\r\n"))
    assert "stdin: CSV with text 'Query', count 'Count'" in process.stderr.decode()
    assert pl.read_parquet(tmp_path / "out" / "words.parquet")["word", "count"].rows() == [("blender", 3)]


def test_embed_does_not_overwrite_non_numpy_file(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("user data")
    assert b"Choose another --out" in run_cli("embed", notes, "--out", notes).stderr
    assert notes.read_text() == "user data"


@pytest.mark.parametrize("command", ["suggest", "correct"])
def test_closed_stdout_pipe_prints_no_error(command, trained_workdir, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor) as broken_pipe:
        assert run_cli(command, "--workdir", trained_workdir, stdin=b"blendr\n", stdout=broken_pipe).stderr == b""


def test_version_and_short_help_options():
    assert run_cli("--version").stdout.decode() == f"pairs {pairs.__version__}\n"
    assert b"--min-conf" in run_cli("score", "-h").stdout


def test_help_does_not_import_slow_modules():
    script = "import sys, pairs.cli; print({'numpy', 'polars', 'torch', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_suggest_reads_stdin_and_writes_json(trained_workdir):
    process = run_cli("suggest", "--json", "--top", "2", "--workdir", trained_workdir, stdin=b"blendr\r\n\n")
    first, empty = map(json.loads, process.stdout.splitlines())
    assert (first["word"], first["suggestions"][0]["text"], len(first["suggestions"])) == ("blendr", "blender", 2)
    assert empty == {"word": "", "suggestions": []}


def test_correct_preserves_all_other_bytes(trained_workdir, tmp_path):
    (tmp_path / "protect.txt").write_text("keybord\n")
    typed = "\ufeffBlendr\t,  keybord\r\n\n\u2028é blendr".encode()
    process = run_cli("correct", "--protect", tmp_path / "protect.txt", "--workdir", trained_workdir, stdin=typed)
    assert process.stdout == typed.replace(b"lendr", b"lender")


def test_correct_writes_in_input_encoding(trained_workdir):
    process = run_cli(
        "correct", "--encoding", "utf-16", "--workdir", trained_workdir, stdin="é blendr\r\n".encode("utf-16")
    )
    assert process.stdout == "é blender\r\n".encode("utf-16")


def test_embed_writes_one_vector_per_line(trained_workdir, model, tmp_path):
    run_cli("embed", "--out", tmp_path / "vectors.npy", "--workdir", trained_workdir, stdin=b"a blendr\r\n\nlast")
    assert np.load(tmp_path / "vectors.npy") == pytest.approx(model.embed(["a blendr", "", "last"]), abs=1e-5)


def test_eval_and_run_fail_below_recipe_threshold(trained_workdir, tmp_path):
    workdir = shutil.copytree(trained_workdir, tmp_path / "out")
    (file := tmp_path / "known.csv").write_text("misspelled,correct\nrefrigirator,refrigerator\nblendr,zebra\n")
    (recipe := tmp_path / "thresholds.toml").write_text(f"[eval]\nfiles = ['{file}']\nmin_hit1 = 0.5\n")
    assert pairs.run(recipe, workdir=workdir)["eval"]
    recipe.write_text(recipe.read_text() + "min_hit10 = 0.6\n")
    process = run_cli("eval", "--recipe", recipe, "--workdir", workdir)
    assert process.returncode == 1
    assert f"hit@10 on {file} is 0.500, below 0.6" in process.stderr.decode()
    with pytest.raises(pairs.PairsError, match=r"below 0\.6"):  # also when the `eval` stage is skipped as up to date
        pairs.run(recipe, workdir=workdir)


@pytest.mark.parametrize(
    ("name", "expected_output"), [("explore_a_corpus", "paired with"), ("robust_classifier", "damage")]
)
def test_notebook_runs(name, expected_output, trained_workdir, tmp_path):
    if name == "robust_classifier":  # otherwise the notebook would train a model
        shutil.copytree(trained_workdir, tmp_path / "out")
    path = Path(__file__).parents[2] / "notebooks" / f"{name}.ipynb"
    notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}).execute()
    assert expected_output in str(notebook.cells[-1].outputs)


def test_help_does_not_truncate_command_descriptions():
    lines = run_cli("--help").stdout.decode().partition("Commands:")[2].splitlines()
    assert len(lines) > 20
    assert [line for line in lines if line.endswith("...")] == []
