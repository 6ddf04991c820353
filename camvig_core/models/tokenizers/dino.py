"""Frozen DINOv2-small: what the small preset knows about the world before it is trained."""

import logging
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import CamViGError

REPOSITORY = "facebook/dinov2-small"
FILES = ("config.json", "model.safetensors")
BLOCKS = (3, 6, 9, 12)
FEATURES = 384 * len(BLOCKS)
PATCH = 14


class Dino(nn.Module):
    def __init__(self, folder: str | Path | None = None) -> None:
        """From `folder`, or else from Hugging Face's cache, which is filled on first use."""
        super().__init__()
        from transformers import Dinov2Model  # takes seconds, which a host's start should not pay

        folder = Path(folder) if folder else _downloaded()
        try:
            with torch.random.fork_rng([]):
                self.network = Dinov2Model.from_pretrained(_complete(folder), use_safetensors=True)
        except CamViGError:
            raise
        except Exception as error:  # transformers and safetensors each have their own kinds
            raise CamViGError(f"{folder} does not hold a whole copy of {REPOSITORY}.") from error
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) in 0..1 to (B, H / 14, W / 14, 1536)."""
        mean, deviation = pixels.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[
            ..., None, None
        ]
        states = self.network((pixels - mean) / deviation, output_hidden_states=True).hidden_states
        patches = torch.cat([F.layer_norm(states[block][:, 1:], (384,)) for block in BLOCKS], -1)
        return rearrange(patches, "b (h w) c -> b h w c", h=pixels.shape[2] // PATCH)


def _complete(folder: Path) -> Path:
    for name in FILES:
        if not (folder / name).is_file():
            raise CamViGError(
                f"{folder} has no {name}: download it from https://huggingface.co/{REPOSITORY}."
            )
    return folder


def _downloaded() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = [try_to_load_from_cache(REPOSITORY, name) for name in FILES]
    if all(isinstance(file, str) for file in cached):
        return Path(str(cached[0])).parent
    logging.getLogger(__name__).warning("CamViG: downloading %s (88 MB, once).", REPOSITORY)
    try:
        files = [hf_hub_download(REPOSITORY, name) for name in FILES]
    except Exception as error:  # the kind depends on the hub's version and its HTTP client
        raise CamViGError(
            f"Could not download DINOv2-small. Get {' and '.join(FILES)} from "
            f"https://huggingface.co/{REPOSITORY} and put them in ComfyUI's "
            "models/camvig/dinov2-small, or in a folder that you name with --dino-folder."
        ) from error
    return Path(files[0]).parent
