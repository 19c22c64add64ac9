import numpy as np
import torch

from pairs.model.graphs import OnnxGraphLoader
from pairs_trainers.export import export_onnx


def test_repeated_lstm_export_keeps_dynamic_length(tmp_path):
    input_specs = {"x": (torch.float32, ("N", "L", 4))}
    for _ in range(2):
        export_onnx(torch.nn.LSTM(4, 2, batch_first=True), input_specs, tmp_path / "lstm.onnx")
    assert OnnxGraphLoader(tmp_path)("lstm")(np.ones((1, 5, 4), np.float32))[0].shape == (1, 5, 2)


def test_exported_model_has_no_local_paths(trained_workdir):
    graphs = list((trained_workdir / "model").glob("*.onnx"))
    assert graphs
    assert [graph.name for graph in graphs if b"pairs_trainers" in graph.read_bytes()] == []
