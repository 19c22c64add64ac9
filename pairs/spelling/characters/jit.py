"""Numba compiles each decorated function on first use, and caches it on disk."""

from collections.abc import Callable

from numba import njit

from pairs.io.cache import find_source_files, hash_source_files


def jit_compile[T](function: Callable[..., T]) -> Callable[..., T]:
    """Callers pass constants as `np.int64`, or Numba would compile a specialization for each value."""
    # Numba checks only the function's own file, but inlines callees and constants from the files that it imports.
    # Numba names its cache files after `__qualname__`, so the hash of those source files is appended.
    function.__qualname__ += f"_{hash_source_files(find_source_files(function.__module__))}"
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # no cache directory is writable
        return njit(nogil=True, error_model="numpy")(function)
