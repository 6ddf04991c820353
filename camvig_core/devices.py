"""Where work is done unless the user says otherwise, and in what precision."""

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fast_precision(device: torch.device, cuda: bool = False) -> torch.autocast:
    """Run networks in bfloat16 on a CPU that computes in it natively, and in float32 elsewhere.

    With `cuda`, a card from Ampere on runs them in float16. That suits a network whose
    input has one size, since half-precision kernels are planned anew for each size.
    """
    if cuda and device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8:
        return torch.autocast("cuda", torch.float16)
    return torch.autocast("cpu", torch.bfloat16, enabled=device.type == "cpu" and has_bfloat16())


def has_bfloat16() -> bool:
    """Tell whether the CPU multiplies bfloat16 natively. Older torch cannot tell, and says no."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16"))
