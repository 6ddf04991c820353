"""The networks that score the inpainter's fills in training. None is saved with its weights."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from camvig_core.errors import CamViGError

RESNET_STAGES = 3
DINO_BLOCKS = 4, 8
"""The blocks, counted from 1, whose outputs are compared. Later ones hold little texture."""


class FeatureMaps(nn.Module):
    """The early layers of a frozen ResNet and of a frozen DINOv2, for perceptual losses."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, resnet: str, dino: str) -> None:
        from transformers import Dinov2Model, ResNetModel
        from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

        super().__init__()
        try:
            self.resnet = ResNetModel.from_pretrained(resnet)
            self.dino = Dinov2Model.from_pretrained(dino)
        except (OSError, ValueError) as error:
            raise CamViGError(
                f"cannot load resnet_model {resnet!r} and dino_model {dino!r}: each is a Hugging "
                "Face model's name or its folder"
            ) from error
        del self.resnet.encoder.stages[RESNET_STAGES:], self.dino.encoder.layer[max(DINO_BLOCKS) :]
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN)[:, None, None])
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEFAULT_STD)[:, None, None])
        self.resnet_widths = list(self.resnet.config.hidden_sizes or ())
        self.float().eval().requires_grad_(False)

    def forward(self, pictures: Tensor, shift: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Return the ResNet's and DINOv2's maps of square (B, 3, S, S) pictures, at unit length.

        DINOv2 sees the pictures moved by the (2,) `shift` in pixels. If its patches always lay in
        one place, the inpainter would learn to paint their grid.
        """
        x = ((pictures - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        resnet_maps, hidden = [], self.resnet.embedder(x)
        for stage in self.resnet.encoder.stages:
            resnet_maps.append(_unit_length(hidden := stage(hidden)))
        side = x.shape[2]
        rows, columns = (torch.arange(side, device=x.device) + shift[:, None]).clamp(0, side - 1)
        dino_maps, hidden = [], self.dino.embeddings(x[:, :, rows][..., columns])
        for number, block in enumerate(self.dino.encoder.layer, 1):
            hidden = block(hidden)
            if number in DINO_BLOCKS:
                patches = F.layer_norm(hidden[:, 1:], hidden.shape[2:]).mT
                grid = patches.unflatten(2, (math.isqrt(patches.shape[2]), -1))
                dino_maps.append(_unit_length(grid))
        return resnet_maps, dino_maps


class PatchDiscriminator(nn.Module):
    """Tells real patches from painted ones, by their pixels and by the ResNet's last two maps."""

    def __init__(self, resnet_widths: list[int]) -> None:
        super().__init__()
        self.pixel_layers = nn.ModuleList(
            [
                _conv(3, 48, 4, stride=2, padding=1),
                _conv(48, 96, 4, stride=2, padding=1),
                _conv(96, 192, 4, stride=2, padding=1),
                _conv(192, 256, 3, padding=1),
                _conv(256, 256, 3, padding=2, dilation=2),
            ]
        )
        self.pixel_head = _conv(256, 1, 3, padding=1)
        self.feature_heads = nn.ModuleList(
            nn.Sequential(
                _conv(width, 128, 1),
                nn.LeakyReLU(0.2),
                _conv(128, 128, 3, padding=1),
                nn.LeakyReLU(0.2),
                _conv(128, 1, 3, padding=1),
            )
            for width in resnet_widths[1:RESNET_STAGES]
        )

    def forward(
        self, pictures: Tensor, resnet_maps: list[Tensor]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Return three maps of logits, high for real, and the pixel layers' activations."""
        # Spectral normalisation keeps layers from amplifying, so the inputs are scaled up.
        x, activations = (8 * pictures - 4).contiguous(memory_format=torch.channels_last), []
        for layer in self.pixel_layers:
            activations.append(x := F.leaky_relu(layer(x), 0.2))
        heads = zip(self.feature_heads, resnet_maps[1:], strict=True)
        return [self.pixel_head(x), *(head(16 * each) for head, each in heads)], activations


def _conv(inputs: int, outputs: int, kernel: int, **keys: int) -> nn.Module:
    return spectral_norm(nn.Conv2d(inputs, outputs, kernel, **keys))  # type: ignore[arg-type]


def _unit_length(features: Tensor) -> Tensor:
    return F.normalize(features.float(), dim=1, eps=1e-3)
