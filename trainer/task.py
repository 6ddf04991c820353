"""The interface between the training loop and a stage."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

Batch = dict[str, Tensor]
HOST_PREFIX = "host_"
"""Batch entries whose name starts with this stay on the CPU, so `forward` can branch on them."""


@dataclass(frozen=True)
class Adversary:
    """A discriminator that trains by Adam with its own settings, whatever the stage's optimizer."""

    module: nn.Module
    rate_scale: float
    """Its learning rate over the stage's."""
    betas: tuple[float, float]


class Task(nn.Module, ABC):
    """Holds the modules that a stage trains. Parameters with no `requires_grad` stay frozen."""

    divisible = True
    """Whether a batch can be split among processes. It cannot if `forward` itself updates weights
    from the batch, as EMA codebooks do. Every process then trains on the whole batch."""
    allows_tf32 = True
    """Whether a GPU may round the inputs of float32 matrix products to 10 bits."""
    unit = "clips"
    """What the progress line calls the examples."""

    @abstractmethod
    def batch(self, examples: range) -> Batch:
        """Build the batch with these example numbers.

        It must depend on the numbers alone, so that resumed and multi-process runs see the same
        data. It may run in a forked worker, so it must not touch anything that is on a GPU.
        """

    @abstractmethod
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Return means over the batch. "loss" is minimised, and the others are only logged."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Return metrics on held-out data. The weights with the lowest "error" are kept."""

    def preview(self) -> Tensor | None:
        """Return a (frames, H, W, 3) sample for the user to look at, if there is one."""
        return None

    def adversary(self) -> Adversary | None:
        return None

    def trained_blocks(self) -> list[nn.Module]:
        """Return the units of sharding, compilation and activation checkpointing.

        By default they are the trained members of every module list named `blocks`.
        """
        return [
            block
            for name, module in self.named_modules()
            if name.rpartition(".")[2] == "blocks"
            for block in module.children()
            if any(weight.requires_grad for weight in block.parameters())
        ]
