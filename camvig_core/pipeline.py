"""Photo and path in, video out. This is the only place where networks and scenes meet."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from .build.building import SceneBuilder
from .build.motion import motion_of
from .build.photo import SourcePhoto
from .build.shape import DISPARITY_SIDE, survey_of
from .camera.branches import branches_of
from .camera.path import DEFAULT_FRAMES, CameraPath
from .camera.segments import Segment, segments_of
from .clip import GRID, NativeClip, Sketch
from .depth_estimate import DepthEstimate
from .devices import best_device
from .image.raster import centres, sample, shape_within
from .io.photo import to_tensor
from .memory import require_drawing_memory, require_video_memory
from .models import checkpoint as checkpoints
from .models.clips import INPUT_SIDE, Clips, ModelInput, checked_tokens
from .models.depth.outside import OutsideDepth
from .models.hub import checkpoint_file
from .models.inpainter import Inpainter
from .models.inpainter import load as load_inpainter
from .models.model import CamViG
from .models.transformer.sampling import Sampling
from .progress import Progress, Steps, ignore
from .recent import Recent, digest
from .render.framing import sized
from .render.shot import Shot
from .render.video import Video
from .scene.depth_map import DepthMap
from .scene.finish import Finish
from .scene.reach import refuse_circling
from .scene.scene import FINISH, Scene, still_if_none
from .scene.settings import BuildSettings
from .scene.survey import Survey
from .threads import together

Photo = Image.Image | Tensor
SAMPLING = Sampling()
BUILDING_FRAMES = 100
"""For progress: building a scene takes about as long as drawing this many frames."""
PULL_BACK = 0.3
"""A move back by this many median depths reveals every margin, and fits in one clip."""


class CamViGPipeline:
    """Runs on whatever device `model` is on, and returns tensors on the CPU."""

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
        self._clips, self._recent = Clips(model), Recent(12)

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
        """Load the networks: by default the bundled ones, onto CUDA or MPS where there is one.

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
        """Return a pipeline that shares these weights and takes depth from that model."""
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
        """Build the scene and render it. To write a long video to a file, use `shoot`."""
        count = DEFAULT_FRAMES if path is None else len(path)
        photo, finish = to_tensor(photo, finish.alpha, compact=True), finish.for_photo(photo)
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
        """Build the scene, and return frames that are drawn as they are asked for."""
        photo, finish = to_tensor(photo, finish.alpha, compact=True), finish.for_photo(photo)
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
        """Build a scene that reaches along `path`, with margins for the named moves too.

        `tokens` replace the first clip's. Before a still camera, that is the living clip, which
        says what moves. Without `motion`, that clip is generated only if `finish` shows it.
        """
        source, finish = SourcePhoto.of(photo, finish.alpha), finish.for_photo(photo)
        given = None if tokens is None else checked_tokens(tokens)
        self._refuse_path(path, source.aspect)
        path, finish = still_if_none(path, finish)
        segments, seen = segments_of(path, source.aspect), ModelInput.of(source.on_white)
        job = _Job(seen, segments, seed, sampling, given, Steps(progress, 3 + len(segments)))

        # Depth gives the shape. The transformer gives what moves, and the native clip.
        job.steps.next()
        surveying = self._surveying(source, seen, finish.building)
        sampled = partial(self._first_clip, job, finish, motion)

        def started(survey: Survey) -> SceneBuilder:
            return SceneBuilder(source, survey, path, segments, finish, job.steps.check_cancelled)

        if self._clips.hold_content:  # such a model is slow, so the builder's refusals come first
            builder, (tokens, clip, drift) = started(surveying()), sampled()
        else:
            (tokens, clip, drift), survey = together(sampled, surveying)
            builder = started(survey)

        # The inpainter gives what the photo does not show.
        for sketch in self._sketches(job, clip, builder):
            builder.add_view(self.inpainter.inpaint, sketch)
        return builder.scene(tokens, clip.frames, drift, self.device)

    @torch.no_grad()
    def survey(self, photo: Photo, finish: Finish = FINISH) -> Survey:
        """Return the disparity and subject that a scene would have, for `Plan.path_for`."""
        source = SourcePhoto.of(photo, finish.alpha)
        seen = ModelInput.of(source.on_white)
        return self._surveying(source, seen, finish.for_photo(photo).building)()

    @torch.no_grad()
    def run_depth_networks(self, photo: Photo) -> None:
        """Do the first and longest step of the photo's scene ahead of time, and remember it."""
        source = SourcePhoto.of(photo)
        self._surveying(source, ModelInput.of(source.on_white), BuildSettings())

    def nearness(self, photo: Photo) -> Tensor:
        """Return the disparity that a scene would have, with median 1, squashed to a square."""
        square = sample(self.survey(photo).disparity, centres((INPUT_SIDE // 2,) * 2), "nearest")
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
        """Sample the (5, 16, 16) tokens of the photo's clip. With no path, the camera is free."""
        seen = ModelInput.of(SourcePhoto.of(photo).on_white)
        path = None if path is None else branches_of(path.fitted(), seen.aspect)[0].path
        return self._clips.generate(seen, path, seed, sampling, progress)

    @torch.no_grad()
    def encode(self, frames: Tensor) -> Tensor:
        """Return the (5, 16, 16) tokens of (T, H, W, 3) frames, resampled to 17 of 128x128."""
        return self._clips.encode(frames)

    @torch.no_grad()
    def decode(self, tokens: Tensor, photo: Photo) -> NativeClip:
        seen = ModelInput.of(SourcePhoto.of(photo).on_white)
        return self._clips.decode(checked_tokens(tokens), seen)

    def _refuse_path(self, path: CameraPath | None, aspect: float) -> None:
        """Refuse what the path alone rules out, before any large network runs."""
        if path is not None:
            self.model.camera_tokens(branches_of(path.fitted(), aspect)[0].path, aspect)
            refuse_circling(path.fitted(), aspect)

    def _surveying(
        self, photo: SourcePhoto, seen: ModelInput, settings: BuildSettings
    ) -> Callable[[], Survey]:
        """Run the depth networks, and return the step that works out the photo's shape on the CPU.

        That is done once for a plan and for the scene that follows it.
        """
        if settings.depth is None and (model := self.depth_model):
            shape = shape_within(photo.shape, DISPARITY_SIDE)
            values = self._recent.get(
                (model.identity, seen.digest, shape), lambda: model(photo.on_white, shape)
            )
            settings = replace(settings, depth=DepthMap(values, model.metric, estimated=True))
        depth, alpha = settings.depth, None if photo.alpha is None else digest(photo.alpha)
        reading = depth and (depth.near, depth.photo_orientation, depth.estimated)
        key = seen.digest, photo.shape, alpha, reading, *settings.digests().items()
        estimate = self._estimate(seen)
        return lambda: self._recent.get(key, lambda: survey_of(photo, estimate, settings))

    def _estimate(self, seen: ModelInput) -> DepthEstimate:
        """Return our depth network's estimate. A model that has its own has run it already."""
        estimate = self._clips.anchor(seen).depth if self.model.depth else None
        return estimate or self._recent.get(seen.digest, lambda: self.depth(seen.pixels))

    def _living(self, job: "_Job", wanted: bool) -> tuple[Tensor | None, Tensor]:
        """Return the living clip's tokens, and how far each part of the photo drifts over it."""
        report = job.steps.next()
        if job.still and job.given is not None:
            tokens, origin = job.given, "given"
        elif wanted:
            tokens = self._clips.generate_living(job.photo, job.seed, job.sampling, report)
            origin = "trained" if self.model.transformer.feature_embedding else "untrained"
        else:
            return None, torch.zeros(GRID, GRID, 2)
        return tokens, motion_of(self._clips.flow(tokens, job.photo), origin)

    def _first_clip(
        self, job: "_Job", finish: Finish, motion: bool
    ) -> tuple[Tensor, NativeClip, Tensor]:
        """Return the native clip's tokens, the clip itself, and the drift of `_living`."""
        living, drift = self._living(job, wanted=motion or finish.scene_motion > 0)
        report, path = job.steps.next(), job.segments[0].path
        if job.given is not None:
            tokens = job.given
        elif job.still and living is not None and finish.scene_motion:
            tokens = living
        else:
            tokens = self._clips.generate(job.photo, path, job.seed, job.sampling, report)
        return tokens, self._clips.decode(tokens, job.photo), drift

    def _sketches(
        self, job: "_Job", first: NativeClip, builder: SceneBuilder
    ) -> Iterator[Sketch | None]:
        """Yield what a clip reveals for each key view, or None where no clip holds such content."""
        guided = self._clips.hold_content and self.model.transformer.camera_trained

        def revealed(photo: ModelInput, path: CameraPath, progress: Progress) -> Sketch | None:
            tokens = self._clips.generate(photo, path, job.seed, job.sampling, progress)
            return self._clips.decode(tokens, photo).sketch

        report = job.steps.next()
        if guided and job.still and job.given is None:  # its own clip reveals nothing
            fov = float(job.segments[0].path.fov[0])
            yield revealed(job.photo, CameraPath.move("backward", PULL_BACK, fov=fov), report)
        else:
            yield first.sketch if guided or job.given is not None else None
        for _ in job.segments[1:]:
            report = job.steps.next()
            if guided:
                picture, path = builder.prompt()
                yield revealed(ModelInput.of(picture), path, report)
            else:
                yield None


@dataclass(frozen=True)
class _Job:
    """What the clips of one scene are generated from."""

    photo: ModelInput
    segments: list[Segment]
    seed: int
    sampling: Sampling
    given: Tensor | None
    """The user's own tokens for the first clip."""
    steps: Steps

    @property
    def still(self) -> bool:
        path = self.segments[0].path
        moved = (path.poses - path.poses[0]).abs().max() + (path.fov - path.fov[0]).abs().max()
        return len(self.segments) == 1 and bool(moved < 1e-6)
