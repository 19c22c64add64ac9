"""The model as the input module of a SentenceTransformer. The model is frozen; later modules can be trained."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import InputModule

import pairs
from pairs.config import DEFAULT_WORKDIR


def sentence_transformer(model: str | Path = DEFAULT_WORKDIR) -> SentenceTransformer:
    """`model` is a model directory, a workdir or the Hub name of a cached model."""
    return SentenceTransformer(modules=[PairsModule(model)])


class PairsModule(InputModule):
    save_in_root = False  # the SentenceTransformer writes its own model card in the root directory

    def __init__(self, model: str | Path) -> None:
        super().__init__()
        self.model = pairs.load(model)

    def preprocess(self, inputs: Sequence[Any], prompt: str | None = None, **kwargs: Any) -> dict[str, Any]:
        return {"vectors": torch.from_numpy(self.model.embed((prompt or "") + text for text in inputs))}

    def forward(self, features: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return features | {"sentence_embedding": features["vectors"]}

    def get_embedding_dimension(self) -> int:
        return self.model.metadata.network.dimensions

    def save(self, output_path: str, *args: Any, **kwargs: Any) -> None:
        if Path(output_path).resolve() != self.model.directory.resolve():
            shutil.copytree(self.model.directory, output_path, dirs_exist_ok=True)

    @classmethod
    def load(cls, model_name_or_path: str, subfolder: str = "", *args: Any, **kwargs: Any) -> Self:
        option_names = ("token", "cache_folder", "revision", "local_files_only")
        hub_options = {name: kwargs[name] for name in option_names if name in kwargs}
        if Path(model_name_or_path).is_dir():  # a missing subfolder must not become a Hub request
            hub_options["local_files_only"] = True
        directory = cls.load_dir_path(model_name_or_path, subfolder, **hub_options)
        if directory is None:
            raise pairs.PairsError(f"{model_name_or_path} has no subdirectory {subfolder}.")
        return cls(Path(directory))
