"""Configuration of `mine`, `score` and `negatives`."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from pairs.config.base import DEFAULT_ENCODING, Config, PositiveInt, UnitInterval

ScorerName = Literal["calibrated", "linear"]


class MineConfig(Config, frozen=True):
    field: str | None = None  # dotted path of the text field; None detects it by name
    user_field: str | None = None  # for this and the next three fields, None detects it by name and '' disables it
    session_field: str | None = None
    time_field: str | None = None
    count_field: str | None = None
    encoding: str = DEFAULT_ENCODING
    max_lost: UnitInterval = 0.1  # maximum malformed fraction; non-searches, non-user turns and duplicates are ignored
    catalog: str | None = None  # this and the next two fields are file paths
    lexicon: str | None = None
    protect: str | None = None
    lang: str = "auto"  # a language code; "auto" mines each language that has enough text
    sample_bytes: PositiveInt = 12_000_000  # size of the context sample, in addition to one line per word

    def get_source_paths(self) -> list[Path]:
        return [Path(name) for name in (self.catalog, self.lexicon, self.protect) if name]

    def get_field_overrides(self) -> dict[str, str]:
        paths = (self.field, self.user_field, self.session_field, self.time_field, self.count_field)
        paths_by_role = zip(("text", "user", "session", "time", "count"), paths, strict=True)
        return {role: path for role, path in paths_by_role if path is not None}


class ResourceConfig(Config, frozen=True):
    """The compute resources of `mine`. They do not affect the mined pairs."""

    memory: Annotated[str, Meta(pattern=r"(?i)^\d+(\.\d+)? ?[MGT]i?B?$")] | None = None  # such as 2GB or 512MB
    workers: PositiveInt | None = None  # maximum blocks counted in parallel; None is one per core when counting locally
    scheduler: str | None = None  # the address of a Dask scheduler; None counts in local threads

    def get_memory_bytes(self) -> int | None:
        if self.memory is None:
            return None
        size = self.memory.upper().removesuffix("B")
        unit = (1024 if size.endswith("I") else 1000) ** (2 + "MGT".index(size.removesuffix("I")[-1]))
        return int(float(size.rstrip("MGTI")) * unit)


class ScoreConfig(Config, frozen=True):
    min_conf: UnitInterval = 0.65
    scorer: ScorerName = "calibrated"


class NegativesConfig(Config, frozen=True):
    per_pair: PositiveInt = 6  # maximum hard negatives per pair
    validation: Annotated[float, Meta(ge=0, lt=0.5)] = 0.05  # fraction of the correct words in this split
    test: Annotated[float, Meta(ge=0, lt=0.5)] = 0.05  # fraction of the correct words in this split
    rows_per_shard: PositiveInt = 250_000
    seed: int = 0
