"""Photo and path in, video out: encode, sample, decode, build the scene, render."""

import copy
import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from PIL import Image
from torch import Tensor

from .build.building import SceneBuilder, picture_of
from .build.motion import motion_of
from .build.shape import shape_from
from .build.shape import DISPARITY_SIDE
from .camera.branches import branches_of
from .camera.path import DEFAULT_FRAMES, CameraPath
from .camera.segments import segments_of
from .clip import CODE_BITS, FRAMES, GRID, LATENT_FRAMES, SIZE, NativeClip
from .depth_estimate import DepthEstimate
from .devices import best_device
from .errors import CamViGError
from .image.raster import centres, quantise, sample, shape_of, shrunk
from .io.photo import to_tensor
from .memory import require_drawing_memory, require_video_memory
from .models import checkpoint as checkpoints
from .models.depth.outside import OutsideDepth
from .models.hub import checkpoint_file
from .models.inpainter import Inpainter
from .models.inpainter import load as load_inpainter
from .models.model import CamViG
from .models.tokenizers.anchored import AnchoredTokenizer
from .models.tokenizers.base import Anchor, squashed
from .models.tokenizers.conditioning import limit_range
from .models.transformer.sampling import Sampling
from .progress import Progress, Steps, ignore
from .render.framing import sized
from .render.shot import Shot
from .render.video import Video
from .scene.depth_map import DepthMap, disparity_from
from .scene.finish import Finish
from .scene.reach import refuse_circling
from .scene.scene import FINISH, Scene, still_if_none
from .scene.survey import Survey, is_bordered

Photo = Image.Image | Tensor
T = TypeVar("T")
SAMPLING = Sampling()
REMEMBERED = 96
"""Anchors and tokens: enough for a path of the most segments."""
BUILDING_FRAMES = 100
"""For progress: building a scene takes about as long as drawing this many frames."""
PULL_BACK = 0.3
"""In median depths: nearly all that one clip covers."""
GLANCE = 448
"""The model never reads a photo at more pixels a side than this."""


class CamViGPipeline:
    """Works on whatever device `model` is on, and returns tensors on the CPU."""

    def __init__(self, model: CamViG, inpainter: Inpainter | None = None) -> None:
        """With no `inpainter`, the bundled one is loaded onto the model's device."""
        self.model = model.eval()
        self.depth = model.depth or checkpoints.bundled_depth().to(model.transformer.device)
        """The checkpoint's own depth network, or else the bundled one."""
        self.inpainter = (inpainter or load_inpainter()).to(self.device)
        self.networks = torch.nn.ModuleList([self.model, self.inpainter])
        """Every network but `depth_model`, each once, so that a host can move them together."""
        if not model.depth:
            self.networks.append(self.depth)
        self.depth_model: OutsideDepth | None = None
        self._remembered: OrderedDict[Hashable, Any] = OrderedDict()

    @classmethod
    def from_pretrained(
        cls,
        checkpoint: str | Path | None = None,
        *,
        dino_folder: str | Path | None = None,
        device: str | torch.device | None = None,
        depth_model: str | Path | None = None,
        inpainter: str | Path | None = None,
    ) -> "CamViGPipeline":
        """By default the bundled weights, on CUDA or MPS where there is one.

        `checkpoint` is a file and `depth_model` a folder, or either is a Hugging Face repository.
        """
        device = device or best_device()
        model = checkpoints.load(checkpoint_file(checkpoint or checkpoints.BUNDLED))
        outside = None if depth_model is None else OutsideDepth(depth_model).to(device)
        painter = None if inpainter is None else load_inpainter(inpainter)
        pipeline = cls(model.requires_grad_(False).to(device), painter)
        pipeline.depth.dino_folder = dino_folder
        if model.depth:  # its transformer needs DINOv2; other models load it only when asked
            model.depth.load_backbone()
        return pipeline.with_depth_model(outside)

    def with_depth_model(self, depth_model: OutsideDepth | None) -> "CamViGPipeline":
        """One that shares our weights, and takes shape from that model, on whatever device."""
        other = copy.copy(self)
        other.depth_model = depth_model
        return other

    @property
    def device(self) -> torch.device:
        return self.model.transformer.device

    def __call__(
        self,
        photo: Photo,
        path: CameraPath | None = None,
        seed: int = 0,
        sampling: Sampling = SAMPLING,
        finish: Finish = FINISH,
        progress: Progress | None = None,
        tokens: Tensor | None = None,
    ) -> Video:
        """`scene`, then its `render`. To write a long video to a file, use `shoot`."""
        count = DEFAULT_FRAMES if path is None else len(path)
        photo, finish = to_tensor(photo, finish.alpha), finish.for_photo(photo)
        require_video_memory(count, sized(finish.rendering, path, photo).frame_size(photo))
        steps = Steps(progress, BUILDING_FRAMES + count)
        building = steps.next(BUILDING_FRAMES)
        scene = self.scene(photo, path, seed, sampling, finish, building, tokens, motion=False)
        return scene.render(path, finish, steps.next(count))

    def shoot(
        self,
        photo: Photo,
        path: CameraPath | None = None,
        seed: int = 0,
        sampling: Sampling = SAMPLING,
        finish: Finish = FINISH,
        progress: Progress | None = None,
        tokens: Tensor | None = None,
    ) -> Shot:
        """`scene`, then its `shoot`: frames are drawn as they are asked for."""
        photo, finish = to_tensor(photo, finish.alpha), finish.for_photo(photo)
        if self.device.type == "cpu":
            require_drawing_memory(
                sized(finish.rendering, path, photo).frame_size(photo),
                photo[..., 0].numel(),
                load=finish.rendering.load,
            )
        scene = self.scene(photo, path, seed, sampling, finish, progress, tokens, motion=False)
        return scene.shoot(path, finish, lambda *_: (progress or ignore)(1, 1))

    @torch.no_grad()
    def scene(
        self,
        photo: Photo,
        path: CameraPath | None = None,
        seed: int = 0,
        sampling: Sampling = SAMPLING,
        finish: Finish = FINISH,
        progress: Progress | None = None,
        tokens: Tensor | None = None,
        motion: bool = True,
    ) -> Scene:
        """One that reaches along `path`, and serves every named move at its default amount.

        `tokens` replace the first clip's. Before a still camera, that is the living clip, which
        says what moves. Without `motion` that clip is generated only if `finish` shows it.
        """
        given, finish = to_tensor(photo, finish.alpha).detach().cpu(), finish.for_photo(photo)
        photo = to_tensor(given)  # the networks see it on white
        view, free = _View.of(photo), path is None
        path, finish = still_if_none(path, finish)
        # What the path alone rules out is refused first, and what the scene's shape does, next.
        tokens = None if tokens is None else _checked(tokens)
        if not free:
            self.model.camera_tokens(branches_of(path, view.aspect)[0].path, view.aspect)
        refuse_circling(path, view.aspect)
        segments = segments_of(path, view.aspect)

        steps = Steps(progress, 3 + len(segments))
        estimate = self._estimate(photo, view, finish, steps.next())
        builder = SceneBuilder(
            given, estimate, path, segments, finish, self.device, steps.check_cancelled
        )
        still = len(segments) == 1 and _is_still(segments[0].path)
        living, field, report = None, torch.zeros(GRID, GRID, 2), steps.next()
        if still and tokens is not None:
            field = self._motion(tokens, view, "given")
        elif motion or finish.scene_motion:
            living = self._living(view, seed, sampling, report)
            field = self._motion(living, view, self._living_origin)

        revealing, report = None, steps.next()
        guides = not isinstance(self.model.tokenizer, AnchoredTokenizer)
        guides_first = guides or tokens is not None
        if still and tokens is None:
            tokens = living if finish.scene_motion else None
            if guides:
                revealing = self._pulled_back(view, path.photo_fov, seed, sampling, report)
        report = steps.next()
        if tokens is None:
            tokens = self._tokens(view, segments[0].path, seed, sampling, report)
        first = self._decode(tokens, view)
        builder.add(self.inpainter.inpaint, (revealing or first).sketch if guides_first else None)
        for segment in segments[1:]:
            picture, part = builder.prompt(segment)
            view = replace(_View.of(picture), rough=True)
            later = self._tokens(view, part, seed, sampling, steps.next())
            builder.add(
                self.inpainter.inpaint, self._decode(later, view).sketch if guides else None
            )
        return builder.scene(tokens.cpu().clone(), first.frames, field)

    @torch.no_grad()
    def survey(self, photo: Photo, finish: Finish = FINISH) -> Survey:
        """The disparity and subject that a scene would have, for `Plan.path_for`."""
        given, finish = to_tensor(photo, finish.alpha).detach().cpu(), finish.for_photo(photo)
        view = _View.of(photo := to_tensor(given))
        estimate = self._estimate(photo, view, finish, ignore)
        pixels = quantise(given)
        bordered = is_bordered(pixels[..., 3] if finish.alpha else None)
        return Survey(
            view.aspect, *shape_from(estimate, picture_of(pixels), finish.building), bordered
        )

    def nearness(self, photo: Photo) -> Tensor:
        """(h, w) the disparity that a scene would have, with median 1, squashed to a square."""
        disparity = self.survey(photo).disparity
        square = sample(disparity, centres((GLANCE // 2, GLANCE // 2)), "nearest")
        return square / square.median().clamp(min=1e-3)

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
        view = _View.of(to_tensor(photo))
        path = None if path is None else branches_of(path.fitted(), view.aspect)[0].path
        return self._tokens(view, path, seed, sampling, progress).cpu().clone()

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
        return self._decode(_checked(tokens), _View.of(to_tensor(photo)))

    def _anchor(self, view: "_View") -> Anchor:
        return self._recall(
            ("anchor", view.digest, view.rough),
            lambda: self.model.anchor(view.pixels.to(self.device), view.rough),
        )

    def _own_estimate(self, view: "_View") -> DepthEstimate:
        """Return our depth network's raw estimate. A model that has its own has run it already."""
        estimate = self._anchor(view).depth if self.model.depth else None
        return estimate or self._recall(("depth", view.digest), lambda: self.depth(view.pixels))

    def _estimate(
        self, photo: Tensor, view: "_View", finish: Finish, progress: Progress
    ) -> DepthEstimate:
        """Ours, with any depth model's disparity unless the user has given a depth map."""
        progress(0, 1)
        own = self._own_estimate(view)
        own = replace(own, disparity=limit_range(own.disparity))
        if (model := self.depth_model) is None or finish.depth is not None:
            return own
        shape = shrunk(shape_of(photo), DISPARITY_SIDE)
        values = self._recall((model.identity, view.digest, shape), lambda: model(photo, shape))
        disparity = disparity_from(DepthMap(values, model.metric), own.disparity, shape)
        return replace(own, disparity=disparity, edges=None)  # what makes one thing is still ours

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

    def _living(self, view: "_View", seed: int, sampling: Sampling, progress: Progress) -> Tensor:
        """The living clip's tokens. They are the same for every path and lens."""
        # Either would slow the wind, or stop it in some cells.
        sampling = replace(sampling, guidance=1.0, top_k=0)

        def generate() -> Tensor:
            camera = None
            if self.model.transformer.camera_trained:
                camera = self.model.camera_tokens(CameraPath.move("still"), view.aspect)
            anchor = self._anchor(view)
            return self.model.generate(anchor, camera, sampling, seed, progress, living=True)

        return self._recall(("living", view.digest, view.aspect, seed, sampling), generate)

    @property
    def _living_origin(self) -> str:
        return "trained" if self.model.transformer.feature_embedding else "untrained"

    def _pulled_back(
        self, view: "_View", fov: float, seed: int, sampling: Sampling, progress: Progress
    ) -> NativeClip | None:
        """A clip that reveals every margin, for a scene whose own camera reveals none."""
        if not self.model.transformer.camera_trained:
            return None
        path, plain = CameraPath.move("backward", PULL_BACK, fov=fov), replace(sampling, guidance=1)
        return self._decode(self._tokens(view, path, seed, plain, progress), view)

    def _motion(self, tokens: Tensor, view: "_View", origin: str) -> Tensor:
        def read() -> Tensor:
            flow = self.model.tokenizer.cell_flow(tokens.to(self.device), self._anchor(view))
            return motion_of(flow.cpu(), origin)

        return self._recall(("motion", _digest(tokens), origin), read).clone()

    def _decode(self, tokens: Tensor, view: "_View") -> NativeClip:
        return self.model.tokenizer.decode(tokens.to(self.device), self._anchor(view)).cpu()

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


def _is_still(path: CameraPath) -> bool:
    moved = (path.poses - path.poses[0]).abs().max() + (path.fov - path.fov[0]).abs().max()
    return bool(moved < 1e-6)


def _digest(tensor: Tensor) -> bytes:
    return hashlib.sha256(tensor.detach().cpu().numpy().tobytes()).digest()


def _checked(tokens: Tensor) -> Tensor:
    if (
        not isinstance(tokens, Tensor)
        or tokens.shape != (LATENT_FRAMES, GRID, GRID)
        or tokens.is_floating_point()
        or (tokens.long() >> CODE_BITS).any()
    ):
        raise CamViGError(
            f"Tokens are a tensor of {LATENT_FRAMES}x{GRID}x{GRID} integers below 2^{CODE_BITS}."
        )
    return tokens.long()
