"""Checks a mask that the user gives as a tensor."""

from torch import Tensor

from ..errors import CamViGError


def check_mask(kind: str, mask: Tensor) -> None:
    if not isinstance(mask, Tensor):
        raise CamViGError(f"A {kind} mask is a tensor, not a {type(mask).__name__}.")
    if mask.ndim != 2 or not mask.numel() or not ((mask >= 0) & (mask <= 1)).all():
        raise CamViGError(f"A {kind} mask is (height, width) values from 0 to 1.")
