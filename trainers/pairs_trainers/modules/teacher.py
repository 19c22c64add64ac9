"""A frozen Hugging Face encoder, whose vectors stage 2 distills."""

from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from pairs.config import TrainConfig
from pairs.errors import PairsError
from pairs.model.hub import find_cached_snapshot
from pairs_trainers import distributed
from pairs_trainers.phases.loop import create_autocast, get_device

_MAX_TOKEN_COUNT = 96
_TOKENS_PER_BATCH = 4096
_BERT_NAMES = ("google-bert/bert-base-uncased", "google-bert/bert-base-chinese")
# Only these names are sent to the Hub, because any other name may be a mistyped local path.
_DOWNLOADABLE_NAMES = (TrainConfig().teacher, TrainConfig().multilingual_teacher, *_BERT_NAMES)


def load_transformer(name: str, role: str) -> tuple[Any, Any]:
    """The tokenizer and the model, from a directory or the Hugging Face cache. Downloads only `_DOWNLOADABLE_NAMES`."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def load_pretrained(name_or_path: Path | str, **options: Any) -> tuple[Any, Any]:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name_or_path, **options)
        model = transformers.AutoModel.from_pretrained(name_or_path, dtype=torch.float32, **options)
        return tokenizer, model.to(get_device())

    directory = Path(name) if Path(name).is_dir() else find_cached_snapshot(name, "config.json")
    is_downloadable = name in _DOWNLOADABLE_NAMES
    try:
        if directory:
            with suppress(OSError) if is_downloadable else nullcontext():  # resume an interrupted download below
                return load_pretrained(directory, local_files_only=True)
        if is_downloadable:
            return load_pretrained(name)
        raise FileNotFoundError(f"It is not a directory or in the Hugging Face cache (see `hf download {name}`).")
    except (OSError, ValueError) as error:
        raise PairsError(
            f"Cannot load the {role} {name!r}: {str(error).splitlines()[0]} Without access to huggingface.co, run "
            f"`hf download {name} --local-dir DIR` elsewhere, copy the directory here, and pass --{role} DIR."
        ) from error


class TeacherEncoder:
    def __init__(self, name: str) -> None:
        self.name = name
        self._tokenizer, self._model = load_transformer(name, "teacher")

    def __call__(self, texts: list[str]) -> Tensor:
        """[text, H] the last layer's mean over each text's tokens, normalized to unit length."""
        return distributed.map_across_ranks(self._encode_texts, texts)

    @torch.no_grad()
    def _encode_texts(self, texts: list[str]) -> Tensor:
        token_ids = self._tokenizer(texts, truncation=True, max_length=_MAX_TOKEN_COUNT)["input_ids"]
        lengths = np.array([len(ids) for ids in token_ids])
        vectors = torch.zeros(len(texts), self._model.config.hidden_size, device=self._model.device)
        # Each batch has texts of one length, so there is no padding.
        buckets = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        batches = chain(*(np.array_split(bucket, 1 + lengths[bucket].sum() // _TOKENS_PER_BATCH) for bucket in buckets))
        with create_autocast(self._model.device):
            for text_indices in tqdm(list(batches), desc="teacher", disable=None, leave=False):
                ids = torch.tensor([token_ids[index] for index in text_indices], device=self._model.device)
                vectors[text_indices] = self._model(input_ids=ids).last_hidden_state.float().mean(1)
        return functional.normalize(vectors, dim=-1)
