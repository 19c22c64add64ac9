"""The interface of a training phase, the loop that trains any phase, and the loop's checkpoints."""

import json
import logging
import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer
from tqdm import tqdm

from pairs.io.outputs import PRIVATE_DIRECTORY_MODE, restrict_to_owner
from pairs_trainers import distributed
from pairs_trainers.stored_weights import from_stored_keys, to_stored_keys

log = logging.getLogger("pairs")

_VALIDATION_COUNT = 6  # the maximum number of validations per phase; each saves the checkpoint, if a path is given
_WARMUP_FRACTION = 0.05  # the learning rate rises linearly for this fraction, then decays to 0; chosen by hand
_BAR_FORMAT = "{l_bar}{bar}| {elapsed}<{remaining}"


@dataclass
class TrainingProgress:
    step: int = 0
    seconds: float = 0
    curve: list[dict[str, float]] = field(default_factory=list)  # stored keys: "step", "loss", "validation"


class TrainingPhase(ABC):
    name: str  # stored in model.json, as the key of the phase's curve
    metric_name: str  # the label of the validation score in log messages
    trainable: nn.Module

    @abstractmethod
    def compute_loss(self, rng: np.random.Generator) -> Tensor:
        """The loss on the next batch."""

    @abstractmethod
    def compute_validation_score(self) -> float:
        """The score on the validation data. A higher score is better."""

    def skip_steps(self, step_count: int) -> None:  # noqa: B027
        """Advances the input past the `step_count` steps of a resumed run."""

    def get_parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": [p for p in self.trainable.parameters() if p.requires_grad], "lr": learning_rate}]


class AdaptiveModule(nn.Module, ABC):
    """A submodule that adds a loss term and modifies itself between batches, in any phase."""

    @abstractmethod
    def on_batch_start(self, fraction_done: float) -> None:
        """`fraction_done` is the elapsed fraction of the schedule."""

    @abstractmethod
    def compute_penalty(self) -> Tensor:
        """The module's loss term for the current batch."""

    @abstractmethod
    def on_batch_end(self, fraction_done: float, optimizer: Optimizer) -> None:
        """Called after the optimizer step."""


@dataclass(frozen=True)
class TrainingSchedule:
    step_count: int
    learning_rate: float
    seed: int
    max_seconds: float | None = None  # if set, the phase ends after `max_seconds` and ignores `step_count`

    def get_fraction_done(self, progress: TrainingProgress) -> float:
        return progress.seconds / self.max_seconds if self.max_seconds else progress.step / self.step_count


def create_parameter_groups(module: nn.Module, learning_rate: float, factors: Sequence[float]) -> list[dict[str, Any]]:
    """One group per child of `module`, whose rate is `learning_rate` times its element of `factors`."""
    children = zip(module.children(), factors, strict=True)
    return [{"params": list(child.parameters()), "lr": learning_rate * factor} for child, factor in children]


def get_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def create_autocast(device: torch.device) -> torch.autocast:
    """Enables bfloat16 only if `device` supports it natively, because emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


def save_checkpoint(
    path: Path, module: nn.Module, optimizer: Optimizer, best_state: dict[str, Tensor], progress: TrainingProgress
) -> None:
    states = {"last": to_stored_keys(module.state_dict()), "best": to_stored_keys(best_state)}
    states |= optimizer.state_dict()["state"]
    tensors = {f"{prefix}/{name}": value.clone() for prefix, values in states.items() for name, value in values.items()}
    path.parent.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".tmp")
    save_file(tensors, temporary_path, {"progress": json.dumps(asdict(progress))})
    restrict_to_owner(path.parent)
    temporary_path.replace(path)


def load_checkpoint(path: Path, module: nn.Module, optimizer: Optimizer) -> tuple[TrainingProgress, dict[str, Tensor]]:
    states: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(path).items():
        prefix, name = key.split("/")
        states[prefix][name] = value
    last_state, best_state = (from_stored_keys(states.pop(prefix), module) for prefix in ("last", "best"))
    module.load_state_dict(last_state)
    optimizer_state = {int(index): state for index, state in states.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
    with safe_open(path, "pt") as file:
        return TrainingProgress(**json.loads(file.metadata()["progress"])), best_state


def train_phase(phase: TrainingPhase, schedule: TrainingSchedule, checkpoint: Path | None = None) -> TrainingProgress:
    """Resumes from `checkpoint` if it exists, and leaves `phase.trainable` with its best validated weights."""
    groups = phase.get_parameter_groups(schedule.learning_rate)
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    progress, best_state = TrainingProgress(), dict[str, Tensor]()
    if checkpoint and checkpoint.exists():
        progress, best_state = load_checkpoint(checkpoint, phase.trainable, optimizer)
    phase.skip_steps(progress.step)
    distributed.broadcast_parameters(phase.trainable)
    schedule = distributed.broadcast_object(schedule)
    losses, rank = [], distributed.get_rank()
    with tqdm(desc=phase.name, total=100, bar_format=_BAR_FORMAT, disable=rank > 0 or None, leave=False) as bar:
        while (fraction_done := schedule.get_fraction_done(progress)) < 1:
            start_time = time.perf_counter()
            rate_scale = min((fraction_done + 1e-3) / _WARMUP_FRACTION, (1 - fraction_done) / (1 - _WARMUP_FRACTION))
            for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
                group["lr"] = peak_rate * rate_scale
            rng = np.random.default_rng([schedule.seed, progress.step, rank])
            losses.append(_run_step(phase, optimizer, rng, fraction_done))
            progress.step += 1
            progress.seconds += distributed.broadcast_object(time.perf_counter() - start_time)
            bar.update(min(100, 100 * schedule.get_fraction_done(progress)) - bar.n)
            if int(schedule.get_fraction_done(progress) * _VALIDATION_COUNT) > int(fraction_done * _VALIDATION_COUNT):
                phase.trainable.eval()
                with torch.no_grad():
                    score = distributed.broadcast_object(phase.compute_validation_score())
                if score >= max((entry["validation"] for entry in progress.curve), default=-math.inf):
                    best_state = {name: value.clone() for name, value in phase.trainable.state_dict().items()}
                loss = float(np.mean(losses))
                progress.curve.append({"step": progress.step, "loss": loss, "validation": score})
                bar.clear()
                log.info(f"{phase.name}: step {progress.step}, loss {loss:.3f}, {phase.metric_name} {score:.3f}")
                losses.clear()
                if checkpoint and rank == 0:
                    save_checkpoint(checkpoint, phase.trainable, optimizer, best_state, progress)
    phase.trainable.load_state_dict(best_state)
    phase.trainable.eval()
    return progress


def _run_step(phase: TrainingPhase, optimizer: Optimizer, rng: np.random.Generator, fraction_done: float) -> float:
    torch.manual_seed(rng.integers(2**62))  # seeded per step, so that a resumed run matches an uninterrupted run
    phase.trainable.train()
    adaptive_modules = [module for module in phase.trainable.modules() if isinstance(module, AdaptiveModule)]
    for module in adaptive_modules:
        module.on_batch_start(fraction_done)
    with create_autocast(next(phase.trainable.parameters()).device):
        loss = phase.compute_loss(rng) + sum(module.compute_penalty() for module in adaptive_modules)
    optimizer.zero_grad()
    loss.backward()
    distributed.average_gradients(phase.trainable)
    nn.utils.clip_grad_norm_(phase.trainable.parameters(), 1.0, error_if_nonfinite=True)
    optimizer.step()
    for module in adaptive_modules:
        module.on_batch_end(fraction_done, optimizer)
    return loss.item()
