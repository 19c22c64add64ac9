import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[1]
PACKAGE_PATHS = {"pairs": "pairs", "pairs_pipelines": "pipelines", "pairs_trainers": "trainers/pairs_trainers"}
CLI_WITHOUT_TRAIN_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "sklearn", "onnxscript"]))
import pairs.cli
assert pairs.__file__.startswith(sys.argv.pop(1))
pairs.cli.main()
"""
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
PYTHON_VERSION = (CHECKOUT / ".python-version").read_text().strip()
LOCK_TEXT = (CHECKOUT / "constraints.txt").read_text()
# Logs its arguments. A dry run exits with PROBE_STATUS, which simulates the availability of PyTorch's index.
MOCK_UV = """#!/bin/sh
echo "$@" >> uv.log
case "$*" in
    venv*) rm -rf .venv && mkdir .venv ;;
    *--dry-run*) exit "$PROBE_STATUS" ;;
esac
"""


@pytest.fixture(scope="module")
def wheel_directory(tmp_path_factory):
    """The directory into which the built wheel is extracted."""
    build_directory, directory = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for name in PACKAGE_PATHS.values():
        shutil.copytree(CHECKOUT / name, build_directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, build_directory)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=build_directory, check=True)
    zipfile.ZipFile(*build_directory.glob("dist/*.whl")).extractall(directory)
    return directory


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*.*") if "__pycache__" not in path.parts}


def test_wheel_contains_all_source_files_and_no_other_packages(wheel_directory):
    assert {path.name for path in wheel_directory.iterdir() if path.suffix != ".dist-info"} == set(PACKAGE_PATHS)
    for package, source_path in PACKAGE_PATHS.items():
        assert list_files(wheel_directory / package) == list_files(CHECKOUT / source_path)


def test_only_training_requires_train_extra(wheel_directory, trained_workdir, write_log, tmp_path):
    def run_cli(*arguments):
        command = [sys.executable, "-c", CLI_WITHOUT_TRAIN_EXTRA, wheel_directory, *arguments]
        process_options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(wheel_directory)}}
        return subprocess.run(command, capture_output=True, text=True, check=False, **process_options)

    log = write_log(["garden refrigerator"] * 50 + ["garden refrigirator"])
    assert 'pip install ".[train]"' in run_cli("run", "quick", log).stderr
    assert "refrigirator => " in run_cli("export", "solr").stdout
    assert run_cli("suggest", "blendr", "--top", "1", "--workdir", trained_workdir).stdout == "blendr\tblender\n"


def test_wheel_declares_and_contains_license(wheel_directory):
    (metadata_directory,) = wheel_directory.glob("*.dist-info")
    assert "License-Expression: Apache-2.0" in (metadata_directory / "METADATA").read_text()
    assert "Apache License" in (metadata_directory / "licenses" / "LICENSE").read_text()


def test_requires_python_admits_only_the_minor_version_in_python_version():
    major, minor = map(int, PYTHON_VERSION.split("."))
    candidates = [f"{major}.{minor + offset}.1" for offset in (-1, 0, 1)]
    assert list(SpecifierSet(PROJECT["requires-python"]).filter(candidates)) == [f"{PYTHON_VERSION}.1"]


def parse_lock():
    return [Requirement(line) for line in LOCK_TEXT.splitlines() if not line.startswith("#")]


def test_lock_has_only_exact_versions_and_no_hosts_or_cuda_packages():
    assert not re.search(r"://|@|^\s*-", LOCK_TEXT, re.MULTILINE)
    for pin in parse_lock():
        assert re.fullmatch(r"==[\w.]+", str(pin.specifier)), pin  # no local version such as +cpu
        assert not re.match(r"nvidia-|cuda-|triton$", pin.name)


def test_lock_satisfies_pyproject():
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    pins = parse_lock()
    for requirement in map(Requirement, PROJECT["dependencies"] + extras):
        name = canonicalize_name(requirement.name)
        versions = [specifier.version for pin in pins if pin.name == name for specifier in pin.specifier]
        assert versions, f"{name} is not locked: run `make lock`"
        assert all(version in requirement.specifier for version in versions), f"{requirement}: run `make lock`"


def write_executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def run_make(tmp_path):
    """Run make in `tmp_path` with a mock uv, and return the arguments of every uv call so far."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(CHECKOUT / name, tmp_path)
    write_executable(tmp_path / ".uv" / "bin" / "uv", MOCK_UV)

    def run_with_mock_uv(*arguments, probe_status=0):
        environment = {"PATH": os.environ["PATH"], "PROBE_STATUS": str(probe_status)}
        subprocess.run(["make", *arguments], cwd=tmp_path, env=environment, check=True)
        return (tmp_path / "uv.log").read_text().splitlines()

    return run_with_mock_uv


@pytest.mark.parametrize(
    ("variables", "probe_status", "expected_backends"),
    [([], 0, ["auto"]), ([], 2, []), (["TORCH_BACKEND=cpu"], 2, ["cpu"]), (["TORCH_BACKEND="], 0, [])],
)
def test_only_auto_backend_falls_back_to_default_index(run_make, variables, probe_status, expected_backends):
    calls = run_make("install", *variables, probe_status=probe_status)
    assert calls[-1].endswith(".[train,dev]")
    assert re.findall(r"--torch-backend (\S+)", calls[-1]) == expected_backends
    assert run_make("install") == calls


def test_torch_variable_replaces_locked_version(run_make, tmp_path):
    run_make("install", "TORCH=torch<2.16")
    assert (tmp_path / ".venv" / "overrides.txt").read_text() == "torch<2.16\n"
    assert "torch==" not in (tmp_path / ".venv" / "constraints.txt").read_text()


@pytest.mark.parametrize("version", ["3.11", PYTHON_VERSION])
def test_venv_is_replaced_only_if_python_version_differs(run_make, tmp_path, version):
    write_executable(interpreter := tmp_path / ".venv" / "bin" / "python", f"#!/bin/sh\necho Python {version}.7\n")
    (tmp_path / ".venv" / ".installed").touch()
    assert run_make("install")[-1].endswith(".[train,dev]")
    assert interpreter.exists() == (version == PYTHON_VERSION)
