"""Configuration of the mixture-of-experts layer."""

from typing import Annotated, Literal

from msgspec import Meta

from pairs.config.base import Config, PositiveInt, UnitInterval

type NonNegativeFloat = Annotated[float, Meta(ge=0)]

DEFAULT_TOP_NGRAMS = 4  # n-grams listed per expert


class GrowthConfig(Config, frozen=True):
    start_width: PositiveInt = 32
    adapter_rank: Annotated[int, Meta(ge=0, le=64)] = 4  # adapter units per expert, in addition to `width`
    threshold: NonNegativeFloat = 0.12  # smoothed squared error (output vs clean vector) above which an expert grows
    patience: PositiveInt = 50  # consecutive steps with the loss above `threshold` before the expert grows
    widen_by: PositiveInt = 16  # hidden units added per growth operation
    blend_steps: PositiveInt = 50  # steps over which the blend factor of a new unit rises to 1
    cooldown: PositiveInt = 200  # minimum steps between two growth or pruning operations on an expert
    l1_weight: NonNegativeFloat = 0.0005  # of the L1 penalty on the output weights of grown units
    prune_below: UnitInterval = 0.1  # prune a unit whose weight norm product is below this x the initial units' mean


class ExpertsConfig(Config, frozen=True):
    count: Annotated[int, Meta(ge=2, le=256)] = 8
    top_k: PositiveInt = 2  # experts that each word is routed to
    shared: Annotated[int, Meta(ge=0, le=16)] = 1  # additional experts that process every word
    width: Annotated[int, Meta(ge=1, le=2048)] = 80  # hidden units per expert; the dense layer has 256
    router: Literal["linear", "ngram"] = "ngram"
    ngram: Annotated[int, Meta(ge=2, le=15)] = 3  # window of the n-gram router, in words
    capacity_factor: Annotated[float, Meta(ge=1, le=256)] = 1.2  # maximum training load / uniform load
    auxiliary_weight: NonNegativeFloat = 0.01  # this and `variation_weight` scale the two load-balancing losses
    variation_weight: NonNegativeFloat = 0.1
    frozen_router: UnitInterval = 0.1  # initial fraction of the training schedule in which the router is frozen
    idle_below: UnitInterval = 0.1  # fraction of the uniform load below which an expert is replaced
    review_steps: PositiveInt = 100  # steps between checks for an idle expert
    checkpointing: bool = False  # recompute the experts in the backward pass, to save memory
    growth: GrowthConfig | None = None  # if set, experts grow from `start_width` up to `width`

    def __post_init__(self) -> None:
        if self.top_k > self.count:
            raise ValueError(f"top_k is {self.top_k}, but must not exceed count ({self.count})")
        if self.growth and self.growth.start_width > self.width:
            raise ValueError(f"start_width is {self.growth.start_width}, but must not exceed width ({self.width})")
