import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="session")
def documented_examples():
    return json.loads((FIXTURE_DIRECTORY / "examples.json").read_bytes())


@pytest.fixture(scope="session")
def extracted_projects(tmp_path_factory):
    directory = tmp_path_factory.mktemp("projects")
    data = b"".join(path.read_bytes() for path in sorted(FIXTURE_DIRECTORY.glob("projects.tar.xz.*")))
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture
def unpack_project(extracted_projects, tmp_path, monkeypatch):
    """Return a function that copies a project, enters its directory, and returns its recorded outputs.

    The workdir is then `out`, and its input files are in the current directory, with mtimes that differ from the
    manifests. With `moved=False`, the manifests name the new directory, as if the workdir had been written there.
    """

    def copy_project(name, *, moved=True):
        shutil.copytree(extracted_projects / name, tmp_path / name)
        monkeypatch.chdir(tmp_path / name)
        if not moved:
            json_directory = json.dumps(str(tmp_path.resolve()))[1:-1].encode()
            for path in [*Path("out").glob("*.manifest.json"), Path("out/exports.json")]:
                path.write_bytes(path.read_bytes().replace(b"/srv/shop", json_directory))
        return json.loads(Path("expected.json").read_bytes())

    return copy_project


class OnnxExportReachedError(Exception):
    pass


@pytest.fixture
def expect_onnx_export(monkeypatch):
    """A context manager that requires training to reach its first ONNX export, and interrupts it there.

    By then the stored files have been read and the optimiser has run. The export takes most of a short run's time.
    """

    def raise_export_reached(*args, **kwargs):
        raise OnnxExportReachedError

    monkeypatch.setattr("torch.onnx.export", raise_export_reached)
    return pytest.raises(OnnxExportReachedError)
