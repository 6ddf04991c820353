"""Muon: momentum made orthogonal for hidden matrices, and AdamW's rule for everything else.

At the small preset's budget it gets further than AdamW alone in the same time.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

SMALLEST_MATRIX = 16


class Muon(torch.optim.Optimizer):
    """Updates are scaled to AdamW's usual size, so that one learning rate serves both rules."""

    def __init__(
        self, model: nn.Module, groups: Iterable[dict[str, Any]], betas: tuple[float, float]
    ) -> None:
        super().__init__(groups, {"lr": 0.0, "betas": betas, "weight_decay": 0.0})
        kinds = nn.Linear, nn.Conv2d, nn.Conv3d
        weights = (m.weight for m in model.modules() if isinstance(m, kinds))
        self._matrices = {id(w) for w in weights if min(w.flatten(1).shape) >= SMALLEST_MATRIX}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(
                        self._update(weight, weight.grad, *group["betas"]), alpha=group["lr"]
                    )

    def _update(self, weight: Tensor, gradient: Tensor, first: float, second: float) -> Tensor:
        state = self.state[weight]
        if not state:
            state.update(
                step=torch.zeros(()),
                exp_avg=torch.zeros_like(weight),
                exp_avg_sq=torch.zeros_like(weight),
            )
        step, mean = int(state["step"].add_(1)), state["exp_avg"].lerp_(gradient, 1 - first)
        if id(weight) in self._matrices:
            matrix = gradient.lerp(mean, first).flatten(1)
            return (0.2 * max(matrix.shape) ** 0.5 * _orthogonalised(matrix)).reshape_as(weight)
        square = state["exp_avg_sq"].lerp_(gradient.square(), 1 - second)
        return mean / (1 - first**step) / ((square / (1 - second**step)).sqrt() + 1e-8)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
