from pathlib import Path

import numpy as np
import pytest

from pairs.io import cache


def test_array_is_built_once_and_is_copy_on_write(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path)
    table_cache = cache.TableCache("test", [], [Path(__file__)])
    table_cache.load_array("numbers", lambda: np.arange(3))[0] = 7
    assert table_cache.load_array("numbers", lambda: np.zeros(3)).tolist() == [0, 1, 2]


def test_empty_source_file_list_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda *_, **__: tmp_path)
    with pytest.raises(ValueError, match="paths is empty"):
        cache.TableCache("test", [], []).load_array("numbers", lambda: np.arange(3))
