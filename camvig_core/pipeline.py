"""Photo and path in, video out: encode, build the prefix, sample, decode, finish."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch
from PIL import Image
from torch import Tensor

from .camera.path import DEFAULT_FRAMES, CameraPath
from .clip import CODE_BITS, FRAMES, GRID, LATENT_FRAMES, SIZE, NativeClip
from .errors import CamViGError
from .finish import Finish, Finisher
from .finish.parallax import PROBES, solve_nearness
from .finish.route import plan
from .finish.settings import check_frame_size
from .memory import require_drawing_memory, require_video_memory
from .models import checkpoint as checkpoints
from .models.model import CamViG
from .models.tokenizers.base import Anchor, squashed
from .models.transformer.sampling import Progress, Sampling
from .photo import to_tensor
from .shot import Shot, Video

Photo = Image.Image | Tensor
T = TypeVar("T")
SAMPLING, FINISH = Sampling(), Finish()
REMEMBERED = 96
"""Anchors and tokens, of under half a megabyte each: enough for a path of the most legs."""
MODEL_STEPS = 16
"""For progress: the model takes about as long as this many frames."""
GLANCE = 448
"""The model never reads a photo at more pixels a side than this."""


class CamViGPipeline:
    """Works on whatever device `model` is on, and returns tensors on the CPU."""

    def __init__(self, model: CamViG) -> None:
        self.model = model.eval()
        self._remembered: OrderedDict[Hashable, Any] = OrderedDict()

    @classmethod
    def from_pretrained(
        cls,
        checkpoint: str | Path | None = None,
        *,
        dino_folder: str | Path | None = None,
        device: str | torch.device | None = None,
    ) -> "CamViGPipeline":
        """By default the bundled weights, on CUDA or MPS where there is one."""
        model = checkpoints.load(checkpoint or checkpoints.BUNDLED)
        model.tokenizer.load_prior(dino_folder)
        return cls(model.requires_grad_(False).to(device or _best_device()))

    @property
    def device(self) -> torch.device:
        return self.model.transformer.marks.device

    def __call__(
        self,
        photo: Photo,
        path: CameraPath | None = None,
        seed: int = 0,
        sampling: Sampling = SAMPLING,
        finish: Finish = FINISH,
        progress: Progress | None = None,
    ) -> Video:
        """The whole video in memory. To write a long one to a file, use `shoot`."""
        photo = to_tensor(photo)
        count = DEFAULT_FRAMES if path is None else len(path)
        require_video_memory(count, finish.size or (photo.shape[1], photo.shape[0]))
        report, steps = progress or (lambda done, total: None), MODEL_STEPS + count
        shot = self.shoot(
            photo,
            path,
            seed,
            sampling,
            finish,
            lambda done, total: report(MODEL_STEPS * done // total, steps),
        )
        return shot.collected(lambda done, _: report(MODEL_STEPS + done, steps))

    @torch.no_grad()
    def shoot(
        self,
        photo: Photo,
        path: CameraPath | None = None,
        seed: int = 0,
        sampling: Sampling = SAMPLING,
        finish: Finish = FINISH,
        progress: Progress | None = None,
    ) -> Shot:
        """With no path, the model continues the photo freely."""
        photo = to_tensor(photo).to(self.device)
        size = finish.size or (photo.shape[1], photo.shape[0])
        check_frame_size(size)
        if self.device.type == "cpu":
            require_drawing_memory(size)
        view = _View.of(photo)
        if path is None:
            return self._free_shot(photo, view, seed, sampling, finish, progress)

        # What the path alone rules out is refused first, and what the scene's shape does, next.
        path = path.fitted()
        self.model.camera_tokens(path, view.aspect)
        legs = len(plan(path, view.aspect))
        clips = _ClipProgress(progress, len(PROBES) + legs + (legs > 1))

        @cache
        def own_clip() -> tuple[Tensor, NativeClip]:
            tokens = self._tokens(view, path, seed, sampling, clips.next())
            return tokens, self.model.tokenizer.decode(tokens, self._anchor(view))

        def generate(picture: Tensor, leg: CameraPath) -> NativeClip:
            if leg is path:
                return own_clip()[1]
            seen = view if picture is photo else replace(_View.of(picture), rough=True)
            tokens = self._tokens(seen, leg, seed, sampling, clips.next())
            return self.model.tokenizer.decode(tokens, self._anchor(seen))

        finisher = Finisher(photo, path, self._nearness(view, clips), generate, finish, clips.pulse)
        tokens, clip = own_clip()
        return Shot(tokens, clip.frames, finisher)

    def _free_shot(
        self,
        photo: Tensor,
        view: "_View",
        seed: int,
        sampling: Sampling,
        finish: Finish,
        progress: Progress | None,
    ) -> Shot:
        """All of the clip's motion is scene motion, before a still camera."""
        clips, nearness = _ClipProgress(progress, len(PROBES) + 1), photo.new_ones(SIZE, SIZE)
        if self.model.transformer.camera_trained:
            nearness = self._nearness(view, clips)
        tokens = self._tokens(view, None, seed, sampling, clips.next())
        clip = self.model.tokenizer.decode(tokens, self._anchor(view))
        still, finish = CameraPath.move("still"), replace(finish, scene_motion=1.0)
        return Shot(tokens, clip.frames, Finisher(photo, still, nearness, lambda *_: clip, finish))

    @torch.no_grad()
    def nearness(self, photo: Photo) -> Tensor:
        """(h, w) inverse depth with median 1, as the transformer's motion implies it."""
        return self._nearness(_View.of(to_tensor(photo)), _ClipProgress(None, 1)).cpu().clone()

    @torch.no_grad()
    def generate_tokens(
        self,
        photo: Photo,
        path: CameraPath | None = None,
        seed: int = 0,
        sampling: Sampling = SAMPLING,
        progress: Progress | None = None,
    ) -> Tensor:
        """(5, 16, 16)"""
        path = None if path is None else path.fitted()
        return (
            self._tokens(_View.of(to_tensor(photo)), path, seed, sampling, progress).cpu().clone()
        )

    @torch.no_grad()
    def encode(self, frames: Tensor) -> Tensor:
        """(5, 16, 16) tokens of (T, H, W, 3) frames, which are first brought to 17 of 128x128."""
        if frames.ndim != 4 or not len(frames):
            raise CamViGError(
                f"A video's shape is (frames, height, width, 3), not {tuple(frames.shape)}."
            )
        picked = torch.linspace(0, len(frames) - 1, FRAMES).round().long().tolist()
        clip = torch.stack([squashed(to_tensor(frames[index]), SIZE) for index in picked])
        return self.model.tokenizer.encode(clip.to(self.device)).cpu()

    @torch.no_grad()
    def decode(self, tokens: Tensor, photo: Photo) -> NativeClip:
        if (
            tokens.shape != (LATENT_FRAMES, GRID, GRID)
            or tokens.is_floating_point()
            or (tokens.long() >> CODE_BITS).any()
        ):
            raise CamViGError(
                f"Tokens are {LATENT_FRAMES}x{GRID}x{GRID} whole numbers below 2^{CODE_BITS}."
            )
        clip = self.model.tokenizer.decode(
            tokens.long().to(self.device), self._anchor(_View.of(to_tensor(photo)))
        )
        return NativeClip(clip.frames.cpu(), clip.flow.cpu(), clip.tint.cpu())

    def _anchor(self, view: "_View") -> Anchor:
        return self._recall(
            ("anchor", view.digest, view.rough),
            lambda: self.model.tokenizer.anchor(view.pixels.to(self.device), view.rough),
        )

    def _tokens(
        self,
        view: "_View",
        path: CameraPath | None,
        seed: int,
        sampling: Sampling,
        progress: Progress | None,
    ) -> Tensor:
        camera = None if path is None else self.model.camera_tokens(path, view.aspect)
        key = ("tokens", view.digest, None if camera is None else _digest(camera), seed, sampling)
        return self._recall(
            key, lambda: self.model.generate(self._anchor(view), camera, sampling, seed, progress)
        )

    def _nearness(self, view: "_View", clips: "_ClipProgress") -> Tensor:
        def key_flow(picture: Tensor, probe: CameraPath) -> Tensor:
            seen = _View.of(picture)
            tokens = self._tokens(seen, probe, 0, Sampling(temperature=0), clips.next())
            return self.model.tokenizer.key_flow(tokens, self._anchor(seen))

        return self._recall(
            ("nearness", view.digest), lambda: solve_nearness(view.pixels, key_flow)
        )

    def _recall(self, key: Hashable, make: Callable[[], T]) -> T:
        key = (key, self.device)
        if key not in self._remembered:
            self._remembered[key] = make()
        self._remembered.move_to_end(key)
        while len(self._remembered) > REMEMBERED:
            self._remembered.popitem(last=False)
        return self._remembered[key]


@dataclass(frozen=True)
class _View:
    """All of a photo that the model can see, with a name to remember results by."""

    pixels: Tensor
    aspect: float
    digest: bytes
    rough: bool = False
    """For a long move's later clips, whose outlines are never shown."""

    @classmethod
    def of(cls, photo: Tensor) -> "_View":
        pixels = photo if photo.shape[:2] == (GLANCE, GLANCE) else squashed(photo, GLANCE)
        return cls(pixels, photo.shape[1] / photo.shape[0], _digest(pixels))


def _digest(tensor: Tensor) -> bytes:
    return hashlib.sha256(tensor.detach().cpu().numpy().tobytes()).digest()


class _ClipProgress:
    """Several clips on one bar."""

    def __init__(self, progress: Progress | None, clips: int) -> None:
        self.progress, self.clips, self.begun = progress or (lambda done, total: None), clips, 0

    def pulse(self) -> None:
        """A chance to cancel between clips."""
        self.progress(self.begun, self.clips)

    def next(self) -> Progress:
        self.pulse()
        before, self.begun = self.begun, self.begun + 1
        return lambda done, total: self.progress(before * total + done, self.clips * total)


def _best_device() -> str:
    return (
        "cuda"
        if torch.cuda.is_available()
        else "mps"
        if torch.backends.mps.is_available()
        else "cpu"
    )
