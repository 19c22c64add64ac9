"""Exports the network as ONNX graphs, one for each step that inference can skip or cache."""

import copy
import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn
from torch.export import Dim

from pairs.languages.lexicon import LEXICAL_FEATURE_COUNT
from pairs.model import context_features, layout
from pairs.model.word_encoder import DISTANCE_FEATURE_COUNT, LETTER_ENCODING_SIZE, WORD_ENCODING_SIZE
from pairs.text.edits import EditOp
from pairs_trainers.experts.serving import create_serving_modules
from pairs_trainers.modules.network import PairsNetwork
from pairs_trainers.stored_weights import to_stored_keys

# The dtype and shape of each input, by name. A letter in a shape is a dynamic axis.
type InputSpecs = Mapping[str, tuple[torch.dtype, tuple[str | int, ...]]]

# The stored names (see `stored_weights`) of the submodules of `PairsNetwork`, which are the stems of their ONNX files
WORD_GRAPHS = ("speller", "nearest", "edit_reader", "edits")
LINE_GRAPHS = ("fusion", "detector", "chooser", "modulator")
_EXAMPLE_AXIS_SIZES = {"N": 3, "K": 5, "O": 6, "J": 7, "L": 9, "M": 11, "V": 13}
_MIN_FLOAT16_ELEMENTS = 256  # smaller tensors stay in float32


def export_network(network: PairsNetwork, graph_names: tuple[str, ...], output_directory: Path) -> None:
    input_specs = _build_input_specs(network.config.dimensions)
    submodules = to_stored_keys(dict(network.named_children()))  # by graph name
    for name in graph_names:
        has_experts = name == "modulator" and network.config.experts
        modules = create_serving_modules(network.modulator) if has_experts else {name: submodules[name]}
        for stem, module in modules.items():
            export_onnx(module, input_specs[name], output_directory / f"{stem}.onnx")


def export_onnx(module: nn.Module, input_specs: InputSpecs, path: Path, use_float16: bool = True) -> None:
    examples, dynamic_shapes = [], []
    for dtype, shape in input_specs.values():
        sizes = [_EXAMPLE_AXIS_SIZES[axis] if isinstance(axis, str) else axis for axis in shape]
        examples.append(torch.ones(sizes, dtype=dtype))
        dynamic_shapes.append({index: Dim.DYNAMIC for index, axis in enumerate(shape) if isinstance(axis, str)})
    for logger_name in ("torch.onnx", "onnx_ir", "onnxscript"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    # After exporting an LSTM, PyTorch caches a decomposition that is unrolled to one sequence length.
    torch.ops.aten.lstm.input._dispatch_cache.clear()
    with warnings.catch_warnings(action="ignore"):
        module = copy.deepcopy(module).cpu().eval()
        program = torch.onnx.export(
            module, tuple(examples), input_names=list(input_specs), dynamic_shapes=dynamic_shapes, verbose=False
        )
    assert program is not None
    onnx.save(_compress_model(program.model_proto) if use_float16 else program.model_proto, path)


def _build_input_specs(dimensions: int) -> dict[str, InputSpecs]:
    """Each graph's inputs, in the order of its `forward` parameters. The input names are stored in the ONNX files."""
    letter_ids, vectors = (torch.int32, ("N", "L", 2)), (torch.float32, ("N", dimensions))
    candidate_scores = {"logits": (torch.float32, ("N", "J")), "edits": (torch.float32, ("N", "K", len(EditOp)))}
    token_features, mask = (torch.float32, ("N", context_features.TOKEN_FEATURE_COUNT)), (torch.bool, ("N", "L"))
    neighbor_indices = torch.int64, ("N", 2 * layout.DETECTOR_RADIUS)
    candidate_vectors, word_values = (torch.float32, ("N", "K", dimensions)), (torch.float32, ("V",))
    lexicon_tables = {"codes": (torch.int8, (dimensions, "V")), "scales": word_values, "zipf": word_values}
    return {
        "speller": {"ids": letter_ids},
        "nearest": {"spelling": vectors, "count": (torch.int64, (1,)), **lexicon_tables},
        "edit_reader": {"ids": letter_ids},
        "edits": {
            "typed_letters": (torch.float32, ("N", "L", LETTER_ENCODING_SIZE)),
            "typed": (torch.float32, ("N", WORD_ENCODING_SIZE)),
            "familiar": (torch.float32, ("N", LEXICAL_FEATURE_COUNT)),
            "meant_letters": (torch.float32, ("N", "K", "M", LETTER_ENCODING_SIZE)),
            "meant": (torch.float32, ("N", "K", WORD_ENCODING_SIZE)),
            "near": (torch.float32, ("N", "K", DISTANCE_FEATURE_COUNT)),
            "zipf": (torch.float32, ("N", "K")),
            "retrieved": (torch.float32, ("N", "K")),
        },
        "fusion": {"spelling": vectors, **candidate_scores, "candidates": candidate_vectors, "listed": vectors},
        "detector": {"vectors": vectors, "clues": token_features, "neighbours": neighbor_indices},
        "chooser": {
            **candidate_scores,
            "evidence": (torch.float32, ("N", "O", context_features.CANDIDATE_FEATURE_COUNT)),
            "options": (torch.float32, ("N", "O", dimensions)),
            "clues": token_features,
            "error_logit": (torch.float32, ("N",)),
            "expected": vectors,
            "topic": vectors,
        },
        "modulator": {"vectors": (torch.float32, ("N", "L", dimensions)), "real": mask, "doubtful": mask},
    }


def _remove_metadata(message: Any) -> None:
    """Clears `metadata_props` at any depth of a protobuf `message`. The field has stack traces with local paths."""
    for field, value in message.ListFields():
        if field.name == "metadata_props":
            message.ClearField(field.name)
        elif field.message_type:
            for child in value if field.is_repeated else [value]:
                _remove_metadata(child)


def _compress_model(model: onnx.ModelProto) -> onnx.ModelProto:
    """Removes the metadata, and stores large weights as float16, which the runtime casts to float32 at load time."""
    graph = model.graph
    _remove_metadata(model)
    # The exporter records the example's sequence length as static in an LSTM. The runtime infers the shapes itself.
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    for weight in graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.dtype == np.float32 and values.size >= _MIN_FLOAT16_ELEMENTS:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT))
    return model
