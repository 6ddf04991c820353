"""Where work is done unless the user says otherwise, and in what precision."""

import torch


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fast_precision(device: torch.device) -> torch.autocast:
    """Run networks in bfloat16 on a CPU that computes in it natively, and in float32 elsewhere."""
    # Older torch cannot tell, and stays in float32.
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    native = device.type == "cpu" and bool(capabilities.get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
