"""Models in the local Hugging Face cache, by their Hub name. Nothing here makes a network request."""

import re
from pathlib import Path

from pairs.errors import PairsError


def find_cached_snapshot(name: str, filename: str) -> Path | None:
    """The directory of the cached Hub repository `name`, if it contains `filename`."""
    from huggingface_hub import try_to_load_from_cache

    try:
        return Path(path).parent if isinstance(path := try_to_load_from_cache(name, filename), str) else None
    except ValueError:  # `name` is not a valid repository id
        return None


def resolve_model_directory(name: str | Path) -> Path:
    """Looks up `name` in the cache only if it is a string like `owner/model` and no directory `owner` exists."""
    if isinstance(name, Path) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or Path(name).parent.exists():
        return Path(name)
    if directory := find_cached_snapshot(name, "model.json"):
        return directory
    hint = f"Run `pairs train`, or `hf download {name}` if it is a Hub name."
    raise PairsError(f"{name!r} is neither a directory nor a model in the Hugging Face cache. {hint}")
