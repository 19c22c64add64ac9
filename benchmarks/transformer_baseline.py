"""A transformer encoder on ONNX Runtime, without PyTorch: `python -m benchmarks.transformer_baseline DIR FILE`."""

import sys
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession, SessionOptions
from tokenizers import Tokenizer

_BATCH_SIZE = 32


class TransformerBaseline:
    def __init__(self, model_directory: Path, threads: int = 0) -> None:
        options = SessionOptions()
        options.intra_op_num_threads = threads
        self._session = InferenceSession(model_directory / "encoder.onnx", options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(model_directory / "tokenizer.json"))
        self._tokenizer.enable_padding()

    def __call__(self, texts: list[str]) -> np.ndarray:
        """[text, H] embeddings. `texts` are batched by length to minimize padding."""
        order, outputs = np.argsort([len(text) for text in texts]), []
        for indices in np.split(order, range(_BATCH_SIZE, len(order), _BATCH_SIZE)):
            encodings = self._tokenizer.encode_batch([texts[index] for index in indices])
            ids = np.array([encoding.ids for encoding in encodings])
            mask = np.array([encoding.attention_mask for encoding in encodings])
            outputs.append(self._session.run(None, {"ids": ids, "mask": mask})[0])
        return np.concatenate(outputs)[order.argsort()]


if __name__ == "__main__":
    TransformerBaseline(Path(sys.argv[1]))(Path(sys.argv[2]).read_text().splitlines())
