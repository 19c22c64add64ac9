import stat

import pytest

from pairs import PairsError
from pairs.io.outputs import has_other_format, write_atomically


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_replaced_file_keeps_permissions(mode, tmp_path):
    (path := tmp_path / "synonyms.txt").write_text("old")
    path.chmod(mode)
    with write_atomically(path) as file:
        file.write(b"new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_missing_directory_error_reports_output_path(tmp_path):
    with (
        pytest.raises(PairsError, match=r"absent/v\.npy: No such file"),
        write_atomically(tmp_path / "absent" / "v.npy"),
    ):
        pass


@pytest.mark.parametrize(("data", "expected"), [(b"", False), (b"12 3\nword", False), (b"notes\n12 3\n", True)])
def test_has_other_format_requires_nonempty_mismatching_file(data, expected, tmp_path):
    assert not has_other_format(tmp_path / "file", rb"\d+ \d+\n")
    (tmp_path / "file").write_bytes(data)
    assert has_other_format(tmp_path / "file", rb"\d+ \d+\n") == expected


def test_file_name_of_maximum_length_can_be_written(tmp_path):
    with write_atomically(path := tmp_path / ("a" * 255)) as file:
        file.write(b"new")
    assert list(tmp_path.iterdir()) == [path]
