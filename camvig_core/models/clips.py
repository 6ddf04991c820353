"""Generating and decoding the model's own clips, with the latest results remembered."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..clip import CODE_BITS, FRAMES, GRID, LATENT_FRAMES, SIZE, NativeClip
from ..errors import CamViGError
from ..image.raster import squashed
from ..io.photo import to_tensor
from ..progress import Progress
from ..recent import Recent, digest
from .model import CamViG
from .tokenizers.base import Anchor
from .transformer.sampling import Sampling

REMEMBERED = 96
"""This many anchors and clips are enough for a path of the most segments."""
INPUT_SIDE = 448
"""Our networks never read a photo at more pixels a side than this."""


@dataclass(frozen=True)
class ModelInput:
    """All that the networks see of a photo, with a digest to remember their results by."""

    pixels: Tensor
    aspect: float
    digest: str

    @classmethod
    def of(cls, photo: Tensor) -> "ModelInput":
        fits = photo.shape[:2] == (INPUT_SIDE, INPUT_SIDE)
        pixels = photo if fits else squashed(photo, INPUT_SIDE)
        return cls(pixels, photo.shape[1] / photo.shape[0], digest(pixels))


class Clips:
    def __init__(self, model: CamViG) -> None:
        self.model, self._recent = model, Recent(REMEMBERED)

    @property
    def device(self) -> torch.device:
        return self.model.transformer.device

    @property
    def hold_content(self) -> bool:
        """Whether generated clips hold what the camera reveals. Anchored tokens only tint it."""
        return self.model.config.tokenizer_kind != "anchored"

    def anchor(self, photo: ModelInput) -> Anchor:
        return self._recent.get(
            ("anchor", photo.digest, self.device),
            lambda: self.model.anchor(photo.pixels.to(self.device)),
        )

    def generate(
        self,
        photo: ModelInput,
        path: CameraPath | None,
        seed: int,
        sampling: Sampling,
        progress: Progress | None = None,
        living: bool = False,
    ) -> Tensor:
        """Sample the (5, 16, 16) tokens of a clip that follows the path, or of a free one."""
        camera = None if path is None else self.model.camera_tokens(path, photo.aspect)
        inputs = photo.digest, None if camera is None else digest(camera), seed, sampling, living

        def sampled() -> Tensor:
            anchor = self.anchor(photo)
            return self.model.generate(anchor, camera, sampling, seed, progress, living=living)

        return self._recent.get(("tokens", *inputs, self.device), sampled).cpu().clone()

    def generate_living(
        self, photo: ModelInput, seed: int, sampling: Sampling, progress: Progress | None = None
    ) -> Tensor:
        """Sample a still camera's clip, which shows what moves. It is the same for every path."""
        path = CameraPath.move("still") if self.model.transformer.camera_trained else None
        # Guidance or top-k would slow the wind, or stop it in places.
        plain = replace(sampling, guidance=1.0, top_k=0)
        return self.generate(photo, path, seed, plain, progress, living=True)

    def encode(self, frames: Tensor) -> Tensor:
        if frames.ndim != 4 or not len(frames):
            raise CamViGError(
                f"A video's shape is (frames, height, width, 3), not {tuple(frames.shape)}."
            )
        picked = torch.linspace(0, len(frames) - 1, FRAMES).round().long().tolist()
        clip = torch.stack([squashed(to_tensor(frames[index]), SIZE) for index in picked])
        return self.model.tokenizer.encode(clip.to(self.device)).cpu()

    def decode(self, tokens: Tensor, photo: ModelInput) -> NativeClip:
        return self.model.tokenizer.decode(tokens.to(self.device), self.anchor(photo)).cpu()

    def flow(self, tokens: Tensor, photo: ModelInput) -> Tensor:
        """Return the clip's (4, 16, 16, 2) flow on the token grid."""
        return self._recent.get(
            ("flow", digest(tokens), photo.digest),
            lambda: self.model.tokenizer.cell_flow(
                tokens.to(self.device), self.anchor(photo)
            ).cpu(),
        )


def checked_tokens(tokens: Tensor) -> Tensor:
    """Return a copy of the user's tokens as int64 on the CPU, or refuse them."""
    if (
        not isinstance(tokens, Tensor)
        or tokens.shape != (LATENT_FRAMES, GRID, GRID)
        or tokens.is_floating_point()
        or (tokens.long() >> CODE_BITS).any()
    ):
        raise CamViGError(
            f"Tokens are a tensor of {LATENT_FRAMES}x{GRID}x{GRID} integers below 2^{CODE_BITS}."
        )
    return tokens.to("cpu", torch.long, copy=True)
