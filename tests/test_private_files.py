"""Files that contain log lines are owner-only, and no copy of stdin outlives its process."""

import os
import signal
import subprocess
import sys

import pytest

import pairs
from pairs.io.outputs import write_atomically
from pairs.workdir import MINE, Workdir

LINES = ["garden hose"] * 30 + ["garden hsoe"]


@pytest.fixture(autouse=True)
def permissive_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def is_private(path):
    return all(not entry.stat().st_mode & 0o077 for entry in (path, *path.rglob("*")))


def test_log_lines_are_owner_only_and_exports_are_not(write_log, tmp_path):
    workdir = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), Workdir(workdir).write_stage(MINE) as staging:
        assert is_private(staging.path)
        assert is_private(workdir / ".counts")
        raise KeyboardInterrupt
    pairs.mine(write_log(LINES), workdir)
    pairs.score(workdir)
    pairs.report(workdir)
    pairs.export("solr", workdir, out=tmp_path / "synonyms.txt")
    for name in ("sentences.parquet", ".counts", "chinese", "report.html"):
        assert is_private(workdir / name), name
    assert not is_private(tmp_path / "synonyms.txt")


def test_private_output_is_owner_only_while_written(tmp_path):
    (tmp_path / "sheet.csv").touch()
    with write_atomically(tmp_path / "sheet.csv", private=True) as file:
        assert not os.fstat(file.fileno()).st_mode & 0o077
    assert is_private(tmp_path / "sheet.csv")


def test_checkpoints_are_owner_only(tmp_path):
    import torch

    from pairs_trainers.phases import loop

    module, path = torch.nn.Linear(1, 1), tmp_path / ".checkpoints" / "phase.safetensors"
    loop.save_checkpoint(path, module, torch.optim.SGD(module.parameters()), {}, loop.TrainingProgress())
    assert is_private(path.parent)


@pytest.mark.parametrize(
    ("statement", "signal_number"),
    [
        ("import pairs.cli; pairs.cli.main()", signal.SIGTERM),
        ("import pairs; pairs.mine('-')", signal.SIGTERM),
        pytest.param(
            "import pairs; pairs.mine('-')",
            signal.SIGKILL,
            marks=pytest.mark.skipif(sys.platform != "linux", reason="needs /proc"),
        ),
    ],
)
def test_signal_leaves_no_copy_of_stdin(statement, signal_number, tmp_path):
    command, environment = [sys.executable, "-c", statement, "mine"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path, env=environment) as process:
        process.stdin.write(b"mail jane.doe@example.com\n" * 100_000)  # blocks until `mine` has read most of the data
        process.stdin.flush()
        process.send_signal(signal_number)
        assert process.wait(timeout=60) == -signal_number
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"jane.doe" in path.read_bytes()]
    assert signal_number == signal.SIGKILL or not (tmp_path / "out" / ".draft").exists()


@pytest.mark.parametrize("command", [pairs.score, pairs.load, pairs.load_task, pairs.load_index, pairs.report])
def test_any_command_deletes_unmasked_files(command, tmp_path):
    for name in (".counts/v1-0/0.lines.arrow", ".counts/v2-0/0.lines.arrow", ".draft/pipe-0", "sentences.parquet"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(pairs.PairsError):
        command(tmp_path)
    assert [path.name for path in (tmp_path / ".counts").iterdir()] == ["v2-0"]
    assert not (tmp_path / ".draft").exists()
    assert is_private(tmp_path / "sentences.parquet")


def test_read_only_workdir_with_unmasked_counts_opens(tmp_path, monkeypatch):
    def deny_write(*_, **__):
        raise PermissionError

    (tmp_path / ".counts" / "v1-0").mkdir(parents=True)
    with monkeypatch.context() as patch:  # file modes would not restrict root
        for name in ("rmdir", "unlink", "chmod"):
            patch.setattr(os, name, deny_write)
        assert Workdir(tmp_path).get_manifest(MINE) is None
