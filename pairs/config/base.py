"""The base class and the validated types of all configurations."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from pairs.errors import PairsError

type UnitInterval = Annotated[float, Meta(ge=0, le=1)]
type PositiveInt = Annotated[int, Meta(ge=1)]
type PositiveFloat = Annotated[float, Meta(gt=0)]

DEFAULT_WORKDIR = "out"
DEFAULT_ENCODING = "utf-8"


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    def get_source_paths(self) -> list[Path]:
        return []

    def to_dict(self) -> dict[str, Any]:
        """The fields as a manifest stores them: in JSON types, so a tuple becomes a list."""
        return msgspec.json.decode(msgspec.json.encode(self))


def override_config[C: Config](config: C, **settings: object) -> C:
    """A copy of `config` with the `settings` that are not None, validated like a recipe."""
    values = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    overrides = {name: value for name, value in values.items() if value is not None}
    try:
        return msgspec.convert(msgspec.to_builtins(config) | msgspec.to_builtins(overrides), type(config))
    except msgspec.ValidationError as error:
        message = "Expected a size such as 2GB or 512MB - at `$.memory`" if "$.memory" in str(error) else error
        raise PairsError(f"Invalid setting: {message}.".replace("`$.", "`")) from error
