"""Data-parallel training under `torchrun`. Without it, the world size is 1.

Each rank samples different batches, and all ranks apply the mean of their gradients. Only rank 0 writes outputs.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, distributed, nn

from pairs.config import Config
from pairs.workdir import Stage, StagingDirectory, Workdir


def get_rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def join_process_group() -> Iterator[None]:
    if not distributed.is_torchelastic_launched() or distributed.is_initialized():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group()
    if get_rank():
        logging.getLogger("pairs").setLevel(logging.WARNING)
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def write_stage(workdir: Workdir, stage: Stage, config: Config) -> Iterator[StagingDirectory]:
    """`Workdir.write_stage` on rank 0. The other ranks get a temporary directory."""
    if get_rank() == 0:
        with workdir.write_stage(stage, config) as staging:
            yield staging
    else:
        with TemporaryDirectory() as directory:
            yield StagingDirectory(Path(directory))


def broadcast_object[T](value: T) -> T:
    """The `value` of rank 0."""
    return _all_gather_objects(value)[0]


def map_across_ranks[T](function: Callable[[list[T]], Tensor], items: list[T]) -> Tensor:
    """Each rank applies `function` to one slice of `items`, and gets the concatenated results of all ranks."""
    start, end = (len(items) * rank // get_world_size() for rank in (get_rank(), get_rank() + 1))
    result = function(items[start:end])
    return torch.cat(_all_gather_objects(result.cpu())).to(result.device)


def all_reduce_sum(tensor: Tensor) -> Tensor:
    """Sums `tensor` over all ranks in place, and returns it."""
    if get_world_size() > 1:
        distributed.all_reduce(tensor)
    return tensor


def broadcast_parameters(module: nn.Module) -> None:
    if get_world_size() > 1:
        for parameter in module.parameters():
            distributed.broadcast(parameter.data, 0)


def average_gradients(module: nn.Module) -> None:
    if get_world_size() == 1:
        return
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    # A submodule that this rank's batch bypassed has no gradient here, but may have one on another rank.
    gradients = [torch.zeros_like(parameter) if parameter.grad is None else parameter.grad for parameter in parameters]
    totals = all_reduce_sum(torch.cat([gradient.flatten() for gradient in gradients]))
    for parameter, total in zip(parameters, totals.split([gradient.numel() for gradient in gradients]), strict=True):
        parameter.grad = total.view_as(parameter) / get_world_size()


def _all_gather_objects[T](value: T) -> list[T]:
    values = [value] * get_world_size()
    if get_world_size() > 1:
        distributed.all_gather_object(values, value)
    return values
