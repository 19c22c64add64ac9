"""The model as a scikit-learn transformer."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from pairs.config import DEFAULT_WORKDIR
from pairs.errors import PairsError
from pairs.model.model import Model, load_model


class PairsVectorizer(TransformerMixin, BaseEstimator):
    """Like a `TfidfVectorizer`, maps texts to unit vectors. `fit` only loads the model, which is not pickled."""

    def __init__(self, model: str | Path = DEFAULT_WORKDIR) -> None:
        self.model = model

    def fit(self, texts: Iterable[str], y: object = None) -> Self:
        self._get_model()
        return self

    def transform(self, texts: Iterable[str]) -> np.ndarray:
        if getattr(texts, "ndim", 1) != 1:  # iterating over a table would give its column names
            raise PairsError("Expected one column of texts, not a table. Pass table['text'].")
        return self._get_model().embed(texts)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return np.array([f"pairs{index}" for index in range(self._get_model().metadata.network.dimensions)], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cached"}

    def _get_model(self) -> Model:
        """Loads the model on first use, and again if `set_params` has changed `model`."""
        if getattr(self, "_cached", (None,))[0] != self.model:
            self._cached = self.model, load_model(self.model)
        return self._cached[1]
