"""Typo-tolerant search over a catalog of titles."""

from pairs.workdir import Stage

INDEX_DIRECTORY = "index"
# No upstream stage: a deployed workdir may contain only the model, and `Index` verifies the model's digest itself.
INDEX = Stage("index", (INDEX_DIRECTORY,), arguments=" CATALOG")
