import subprocess
import sys

import pytest

from pairs import PairsError
from pairs.sample import write_sample


def test_write_sample_does_not_overwrite_existing_log(tmp_path):
    (tmp_path / "log.jsonl").write_text("user data")
    with pytest.raises(PairsError, match="is not this sample"):
        write_sample(tmp_path)
    assert (tmp_path / "log.jsonl").read_text() == "user data"


@pytest.mark.parametrize("arguments", [[], ["--help"]])
def test_sample_module_prints_usage(arguments, tmp_path):
    process = subprocess.run([sys.executable, "-m", "pairs.sample", *arguments], cwd=tmp_path, capture_output=True)
    assert b"usage: python -m pairs.sample" in process.stdout + process.stderr
    assert not any(tmp_path.iterdir())
