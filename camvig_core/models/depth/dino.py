"""Frozen DINOv2, the backbone whose patch features the depth network reads."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path

import torch
from einops import rearrange
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ...devices import fast_precision
from ...errors import CamViGError
from ..blocks import attend

FILES = ("config.json", "model.safetensors")
BLOCKS = (3, 6, 9, 12)
"""The blocks whose outputs are concatenated into a patch's features."""
PATCH = 14
"""Pixels along each side of a patch."""
_TRAINED_GRID, _HEAD_SIZE = 37, 64
_STORED_NAMES = {
    r"^(cls|position)": r"embeddings.\1",
    r"^projection": "embeddings.patch_embeddings.projection",
    r"^blocks": "encoder.layer",
    r"(query|key|value)": r"attention.attention.\1",
    r"dense": "attention.output.dense",
    r"fc": "mlp.fc",
    r"scale(\d)": r"layer_scale\1.lambda1",
}
"""Substitutions that turn the name of one of our weights into its name in the file."""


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
    """Runs the weights of `transformers`' `Dinov2Model`, whose import alone takes seconds."""

    def __init__(self, folder: str | Path | None = None, name: str = "dinov2-small") -> None:
        """Load from `folder`, or else from Hugging Face's cache, which is filled on first use."""
        super().__init__()
        backbone = BACKBONES[name]
        folder = _complete(Path(folder), backbone) if folder else _downloaded(name)
        config, weights = (folder / file for file in FILES)
        try:
            width = json.loads(config.read_bytes())["hidden_size"]
            if width == backbone.width:
                self._load(load_file(weights), width)
        except (
            LookupError,
            OSError,
            RuntimeError,
            SafetensorError,
            TypeError,
            ValueError,
        ) as error:
            raise CamViGError(
                f"{folder} does not hold a whole copy of {backbone.repository}."
            ) from error
        if width != backbone.width:
            raise CamViGError(
                f"These weights need {backbone.repository}, and {folder} holds another size."
            )
        self.requires_grad_(False).eval()

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the (B, H / 14, W / 14, features) features of (B, 3, H, W) pixels in 0..1."""
        mean, deviation = pixels.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[
            ..., None, None
        ]
        patches = self.projection((pixels - mean) / deviation)
        grid, outputs = patches.shape[2:], []
        first, rest = self.position_embeddings[:, :1], self.position_embeddings[:, 1:]
        rest = rearrange(rest, "1 (h w) c -> 1 c h w", h=_TRAINED_GRID)
        patches = patches + F.interpolate(rest, grid, mode="bicubic")
        x = torch.cat(
            [(self.cls_token + first).expand(len(pixels), -1, -1), patches.flatten(2).mT], 1
        )
        # The residual stream stays in float32.
        with fast_precision(x.device, cuda=True):
            for number, block in enumerate(self.blocks, 1):
                x = block(x)
                if number in BLOCKS:
                    outputs.append(F.layer_norm(x[:, 1:], x.shape[-1:]))
        return torch.cat(outputs, -1).unflatten(1, grid)

    def _load(self, stored: dict[str, Tensor], width: int) -> None:
        """Build the layers round the stored tensors, which are mapped from the file, not copied."""
        with torch.device("meta"):
            self.projection = nn.Conv2d(3, width, PATCH, PATCH)
            self.cls_token = nn.Parameter(torch.empty(1, 1, width))
            self.position_embeddings = nn.Parameter(torch.empty(1, 1 + _TRAINED_GRID**2, width))
            self.blocks = nn.ModuleList(_Block(width) for _ in range(max(BLOCKS)))
        weights = {name: stored[_stored_name(name)].float() for name in self.state_dict()}
        self.load_state_dict(weights, assign=True)


class _Block(nn.Module):
    """A pre-norm transformer block with LayerScale."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(width, eps=1e-6) for _ in range(2))
        self.query, self.key, self.value, self.dense = (nn.Linear(width, width) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.scale1, self.scale2 = (nn.Parameter(torch.empty(width)) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm1(x)
        query, keys, values = (
            layer(normed).unflatten(2, (-1, _HEAD_SIZE)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attended = attend(query, keys, values).transpose(1, 2).flatten(2)
        x = x.addcmul(self.scale1, self.dense(attended))
        return x.addcmul(self.scale2, self.fc2(F.gelu(self.fc1(self.norm2(x)))))


def _stored_name(name: str) -> str:
    for pattern, stored in _STORED_NAMES.items():
        name = re.sub(pattern, stored, name)
    return name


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
