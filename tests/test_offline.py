"""Local paths and cached models cause no network request, and ONNX Runtime's telemetry is disabled."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

LOAD_MISSING_MODELS = """
import pytest, pairs
from pairs.sharing.scikit import PairsVectorizer
from pairs_trainers.sentence_module import PairsModule, sentence_transformer
for load in (pairs.load, sentence_transformer, lambda name: PairsVectorizer(name).fit([])):
    with pytest.raises(pairs.PairsError, match="out/model"):
        load("out/model")
import os; os.makedirs("saved/encoder")
with pytest.raises(pairs.PairsError):
    PairsModule.load("saved/encoder", "missing")
"""
LOAD_ENCODERS = """
import pathlib, pytest, transformers, pairs
from pairs.config import TrainConfig
from pairs_trainers.modules.teacher import load_transformer
for name in ("models/minilm", "minilm", "./a/b/c"):
    with pytest.raises(pairs.PairsError, match="Cannot load the teacher"):
        load_transformer(name, "teacher")
config = transformers.BertConfig(vocab_size=8, hidden_size=12, num_hidden_layers=1, intermediate_size=4)
for name in ("team/encoder", TrainConfig().teacher):
    repository = pathlib.Path("hub", "models--" + name.replace("/", "--"))
    for part in (transformers.BertModel(config), transformers.BertTokenizer()):
        part.save_pretrained(repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0" * 40)
    assert load_transformer(name, "backbone")[1].config.hidden_size == 12
"""


@pytest.fixture
def record_hub_requests(tmp_path):
    """Runs a script against a loopback mock of the Hub, and returns the requested paths."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(404)

        def do_HEAD(self):
            self.do_GET()

    def run_script(script):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        environment |= {"HF_HOME": str(tmp_path)}
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
        return paths

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield run_script
        server.shutdown()


def test_missing_paths_and_cached_encoders_cause_no_request(record_hub_requests):
    assert record_hub_requests(LOAD_MISSING_MODELS + LOAD_ENCODERS) == []


@pytest.mark.parametrize("package", ["pairs", "pairs_trainers", "benchmarks"])
def test_import_disables_onnx_runtime_telemetry(package):
    script = f"import os, sys, {package}; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1 False\n"
