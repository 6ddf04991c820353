"""Frozen DINOv2, the backbone whose patch features the depth network reads."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ...errors import CamViGError

FILES = ("config.json", "model.safetensors")
BLOCKS = (3, 6, 9, 12)
"""The blocks whose outputs are concatenated into a patch's features."""
PATCH = 14
"""Pixels along each side of a patch."""


@dataclass(frozen=True)
class Backbone:
    repository: str
    revision: str
    """Pinned, since a depth network is of no use with any other weights."""
    width: int
    megabytes: int

    @property
    def features(self) -> int:
        return self.width * len(BLOCKS)


BACKBONES = {
    "dinov2-small": Backbone(
        "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 384, 88
    ),
    "dinov2-base": Backbone(
        "facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", 768, 346
    ),
}


class Dino(nn.Module):
    def __init__(self, folder: str | Path | None = None, name: str = "dinov2-small") -> None:
        """Load from `folder`, or else from Hugging Face's cache, which is filled on first use."""
        super().__init__()
        from transformers import Dinov2Model  # takes seconds, which would delay ComfyUI's start

        backbone = BACKBONES[name]
        folder = _complete(Path(folder), backbone) if folder else _downloaded(name)
        try:
            with torch.random.fork_rng([]):
                self.network = Dinov2Model.from_pretrained(folder, use_safetensors=True)
        except Exception as error:  # transformers and safetensors each have their own kinds
            raise CamViGError(
                f"{folder} does not hold a whole copy of {backbone.repository}."
            ) from error
        if self.network.config.hidden_size != backbone.width:
            raise CamViGError(
                f"These weights need {backbone.repository}, and {folder} holds another size."
            )
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the (B, H / 14, W / 14, features) features of (B, 3, H, W) pixels in 0..1."""
        mean, deviation = pixels.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[
            ..., None, None
        ]
        states = self.network((pixels - mean) / deviation, output_hidden_states=True).hidden_states
        patches = [F.layer_norm(states[block][:, 1:], states[0].shape[-1:]) for block in BLOCKS]
        return rearrange(torch.cat(patches, -1), "b (h w) c -> b h w c", h=pixels.shape[2] // PATCH)


def last_block(features: Tensor) -> Tensor:
    return features.chunk(len(BLOCKS), -1)[-1]


def _complete(folder: Path, backbone: Backbone) -> Path:
    for name in FILES:
        if not (folder / name).is_file():
            raise CamViGError(
                f"{folder} has no {name}: download it from https://huggingface.co/{backbone.repository}."
            )
    return folder


def _downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, revision = BACKBONES[name].repository, BACKBONES[name].revision
    cached = [try_to_load_from_cache(repository, file, revision=revision) for file in FILES]
    if all(isinstance(file, str) for file in cached):
        return Path(str(cached[0])).parent
    logging.getLogger(__name__).warning(
        "CamViG: downloading %s (%d MB, once).", repository, BACKBONES[name].megabytes
    )
    try:
        files = [hf_hub_download(repository, file, revision=revision) for file in FILES]
    except Exception as error:  # the kind depends on the hub's version and its HTTP client
        raise CamViGError(
            f"Could not download DINOv2. Get {' and '.join(FILES)} from "
            f"https://huggingface.co/{repository}.",
            "name their folder with {dino_folder}",
            f"in ComfyUI put them in models/camvig/{name}",
        ) from error
    return Path(files[0]).parent
