"""Configuration of the search index."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from pairs.config.base import DEFAULT_ENCODING, Config

DEFAULT_TOP_HITS = 10  # hits returned per query


class IndexConfig(Config, frozen=True):
    catalog: str  # path of a table with the columns `id` and `text`
    encoding: str = DEFAULT_ENCODING
    exact_up_to: Annotated[int, Meta(ge=1000)] = 100_000  # a catalogue with more titles gets an approximate index

    def get_source_paths(self) -> list[Path]:
        return [Path(self.catalog)]
