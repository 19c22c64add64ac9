import os
import subprocess
import sys

import pytest
from safetensors.torch import load_file

# The rendezvous uses a file, so that nothing listens beyond loopback.
WORKER_SCRIPT = """
import sys, torch
from pathlib import Path
from safetensors.torch import save_file
from pairs.config import Config
from pairs.workdir import Stage, Workdir
from pairs_trainers import distributed
from pairs_trainers.phases.loop import TrainingPhase, TrainingSchedule, train_phase

rank, directory = int(sys.argv[1]), Path(sys.argv[2])
torch.distributed.init_process_group("gloo", f"file://{directory}/rendezvous", rank=rank, world_size=2)

class QuadraticPhase(TrainingPhase):
    name = metric_name = "quadratic"
    trainable = torch.nn.Linear(1, 2, bias=False)
    torch.nn.init.constant_(trainable.weight, rank)
    compute_validation_score = lambda self: 0

    def compute_loss(self, rng):
        self.sample = rng.random()
        weight = self.trainable.weight
        return (weight[0] - 2 * rank).square().sum() + rank * (weight[1] - 3).square().sum()

with distributed.write_stage(Workdir(directory / "out"), Stage("quadratic", ("rank",)), Config()) as staging:
    train_phase(phase := QuadraticPhase(), TrainingSchedule(80, 0.2, seed=0))
    doubled = distributed.map_across_ranks(lambda items: 2 * torch.tensor(items), [1, 2, 3])
    (staging.path / "rank").write_text(str(rank))
results = {"weight": QuadraticPhase.trainable.weight, "doubled": doubled, "sample": torch.tensor(phase.sample)}
save_file(results, directory / str(rank))
torch.distributed.destroy_process_group()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="GLOO_SOCKET_IFNAME=lo is specific to Linux")
def test_two_ranks_average_gradients_and_only_rank_0_writes(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER_SCRIPT, rank, tmp_path], env=environment) for rank in "01"
    ]
    assert [worker.wait(120) for worker in workers] == [0, 0]
    first, second = (load_file(tmp_path / rank) for rank in "01")
    assert first["weight"].equal(second["weight"])
    assert first["weight"].flatten().tolist() == pytest.approx([1, 3], abs=0.15)
    assert first["sample"] != second["sample"]
    assert first["doubled"].tolist() == second["doubled"].tolist() == [2, 4, 6]
    assert (tmp_path / "out" / "rank").read_text() == "0"
