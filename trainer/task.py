"""What the training loop asks of a stage."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

Batch = dict[str, Tensor]


class Task(nn.Module, ABC):
    """Holds the modules being trained. Parameters that do not require gradients stay frozen."""

    divisible = True
    """False if `forward` itself updates weights from the batch, as EMA codebooks do. Every process
    then trains on the whole batch."""

    @abstractmethod
    def batch(self, examples: range) -> Batch:
        """A pure function of the example numbers, so that resumed and split runs see the same."""

    @abstractmethod
    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Means over the batch. "loss" is minimised; the rest is logged."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Figures on held-out data. The checkpoint with the lowest "error" is kept."""

    def preview(self) -> Tensor | None:
        """(frames, H, W, 3) sample to look at."""
        return None
