"""The Muon optimizer: orthogonalised momentum for weight matrices, and AdamW for the rest.

On the small networks it reaches a lower loss than AdamW alone in the same time.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

SMALLEST_MATRIX = 16
"""Layers with fewer inputs or outputs than this, such as stems and heads, use AdamW."""


class Muon(torch.optim.Optimizer):
    """Its updates are scaled to AdamW's usual size, so one learning rate serves both rules.

    A parameter group with `orthogonalise=False` uses AdamW throughout.
    """

    def __init__(
        self, model: nn.Module, groups: Iterable[dict[str, Any]], betas: tuple[float, float]
    ) -> None:
        defaults = {"lr": 0.0, "betas": betas, "weight_decay": 0.0, "orthogonalise": True}
        super().__init__(groups, defaults)
        layers = (m for m in model.modules() if isinstance(m, nn.Linear | nn.Conv2d | nn.Conv3d))
        self._matrices = {
            id(weight)
            for layer in layers
            for weight in layer.parameters()
            if weight.ndim > 1 and min(weight.flatten(1).shape) >= SMALLEST_MATRIX
        }

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(self._update(weight, weight.grad, group), alpha=group["lr"])

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> Tensor:
        state, (beta1, beta2) = state_of(self, weight), group["betas"]
        step, mean = int(state["step"].add_(1)), state["exp_avg"].lerp_(gradient, 1 - beta1)
        if group["orthogonalise"] and id(weight) in self._matrices:
            matrix = gradient.lerp(mean, beta1).flatten(1)
            return (0.2 * max(matrix.shape) ** 0.5 * _orthogonalised(matrix)).reshape_as(weight)
        square = state["exp_avg_sq"].lerp_(gradient.square(), 1 - beta2)
        return mean / (1 - beta1**step) / ((square / (1 - beta2**step)).sqrt() + 1e-8)


def state_of(optimizer: torch.optim.Optimizer, weight: Tensor) -> dict[str, Tensor]:
    """Return Muon's or fused AdamW's state for a weight, creating it before the first step.

    Muon reads its step count in Python, so the count stays on the CPU, where that costs no wait.
    """
    state = optimizer.state[weight]
    if not state:
        counted_on = "cpu" if isinstance(optimizer, Muon) else weight.device
        state["step"] = torch.zeros((), device=counted_on)
        state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(weight), torch.zeros_like(weight)
    return state


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1, by five Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
