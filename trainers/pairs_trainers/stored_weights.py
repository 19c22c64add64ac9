"""Maps the attribute names of modules to the tensor keys of weight files and checkpoints."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor, nn

# From the name in code to the stored name. Other attributes have the same name in both.
_STORED_NAMES = (
    {"spelling_encoder": "speller", "edit_encoder": "edit_reader", "edit_scorer": "edits", "reranker": "chooser"}
    | {"input_conv": "first", "residual_convs": "deeper", "phonetic": "sounds", "to_semantic": "own"}
    | {"initial_state": "start", "typed_projection": "as_typed", "candidate_projection": "as_meant"}
    | {"comparison_mlp": "compare", "distance_weights": "by_distance", "zipf_weight": "by_frequency"}
    | {"feature_weights": "trust", "margin_weight": "by_lead", "adjustment_mlp": "adjust", "weight_mlp": "weigh"}
    | {"neighbor_projection": "as_neighbour", "residual_mlp": "verdict", "rare_word_head": "openness"}
    | {"prediction_head": "expect", "position_embedding": "places", "output_projection": "change"}
    | {"attention_norm": "before_attention", "feed_forward_norm": "before_feed_forward", "key_embedding": "key"}
    | {"identity": "own", "glyph": "shapes", "convs": "windows", "error_head": "doubt", "key_weights": "resemble"}
    | {"experts": "bank", "replacer": "rota", "load": "share", "steps_until_check": "until_review"}
    | {"resizer": "growth", "high_loss_steps": "strained", "cooldown_steps": "resting", "retriever": "nearest"}
)


def to_stored_keys[T](state: Mapping[str, T]) -> dict[str, T]:
    return {".".join(_STORED_NAMES.get(name, name) for name in key.split(".")): value for key, value in state.items()}


def from_stored_keys(tensors: Mapping[str, Tensor], module: nn.Module) -> dict[str, Tensor]:
    keys = to_stored_keys({key: key for key in module.state_dict()})
    return {keys.get(stored_key, stored_key): tensor for stored_key, tensor in tensors.items()}


def save_float16(module: nn.Module, path: Path) -> None:
    path.write_bytes(save({key: value.half() for key, value in to_stored_keys(module.state_dict()).items()}))
