"""A model's ONNX graphs as functions of NumPy arrays."""

from collections.abc import Callable
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np

type Graph = Callable[..., list[np.ndarray]]
type GraphLoader = Callable[..., Graph]  # takes a graph's name, and constants for its last inputs as keywords

_MAX_SERIAL_ROW_COUNT = 24  # up to this row count, waking another thread takes longer than the computation
_UNINLINED_CALL_COUNT = 2  # inlining the constants takes 0.5 s, which a command on a few words would not amortize


class OnnxGraphLoader:
    """Creates each session on its first call, so that a command loads only the graphs that it runs."""

    def __init__(self, directory: Path, threads: int | None = None) -> None:
        self._directory, self._threads, self._get_graph = directory, threads or 0, cache(self._create_graph)

    def __call__(self, name: str, **constants: np.ndarray) -> Graph:
        if not constants:
            return self._get_graph(name)
        inlined_graph, call_counter = self._create_graph(name, **constants), count()

        def run_graph(*inputs: np.ndarray) -> list[np.ndarray]:
            if next(call_counter) < _UNINLINED_CALL_COUNT:
                return self._get_graph(name)(*inputs, *constants.values())
            return inlined_graph(*inputs)

        return run_graph

    def _create_graph(self, name: str, **constants: np.ndarray) -> Graph:
        get_session = cache(partial(_create_session, self._directory / f"{name}.onnx", constants))
        return lambda *inputs: get_session(1 if len(inputs[0]) <= _MAX_SERIAL_ROW_COUNT else self._threads)(*inputs)


def _create_session(path: Path, constants: dict[str, np.ndarray], thread_count: int) -> Graph:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count  # 0 selects ONNX Runtime's default
    options.enable_mem_pattern = False  # a memory pattern is for one input shape, and shapes rarely repeat
    # Each session has its own thread pool, whose spinning after a call would starve the next session's pool.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    model = _inline_constants(path, constants) if constants else path.read_bytes()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def _inline_constants(path: Path, constants: dict[str, np.ndarray]) -> bytes:
    """Converts inputs to initializers, which ONNX Runtime packs for its kernels once instead of on every call."""
    import onnx

    model = onnx.load_from_string(path.read_bytes())
    for entry in [entry for entry in model.graph.input if entry.name in constants]:
        model.graph.input.remove(entry)
        model.graph.initializer.append(onnx.numpy_helper.from_array(constants[entry.name], entry.name))
    return model.SerializeToString()
