"""Test videos of scenes that no recipe trains on, and the total flow of what a model generates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from camvig_core.clip import GRID, SIZE
from camvig_core.errors import CamViGError
from camvig_core.image.raster import pixel_centres
from camvig_core.metrics.flow import total_flow
from camvig_core.models.codec.signal import DIRECTIONS
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.base import Anchor
from camvig_core.models.tokenizers.magvit import LookupFreeTokenizer
from camvig_core.models.transformer.model import Prompt
from camvig_core.models.transformer.sampling import Sampling, sample

from ..data.paths import straight_move
from ..data.render import render_move
from ..data.shards import Clip, ClipSet, write_shards
from ..scenes.rendered.library import FURNITURE, Library, load_library
from ..scenes.rendered.scene import RenderedScene
from ..scenes.rendered.source import OVERSAMPLED_PHOTO

SAMPLING = Sampling(temperature=0.5)
MOST_VIDEOS = 1000
AT_ONCE = 8
STILL_PIXELS = 2.0
"""A camera counts as still below this RMS of total flow. The seven moves give about 8 to 20."""
LIVELY_PIXELS = 0.5


@dataclass(frozen=True)
class Trial:
    clip: Clip
    direction: str
    flow: np.ndarray
    """(128, 128, 2) the true video's total flow."""

    def camera(self, direction: str | None = None) -> tuple[Tensor, Tensor]:
        """Return (1, 17, 4, 4) poses and (1, 17, 2) focal lengths, by default of its own move."""
        poses = torch.tensor(straight_move(direction or self.direction)[0]).float()
        assert self.clip.focal is not None
        return poses[None], self.clip.focal[None]


def load_trials(folder: Path, videos: int, lively: bool = False) -> list[Trial]:
    """Return the test videos, which are rendered once into `folder`.

    Each has its own scene, and they take the seven directions in turn.
    If `lively`, the camera stays still and things in the scene move.
    """
    if not 1 <= videos <= MOST_VIDEOS:
        raise CamViGError(f"The experiments take 1 to {MOST_VIDEOS} videos, not {videos}.")
    directions = ("still",) if lively else DIRECTIONS
    folder /= "trials" if FURNITURE.is_dir() else "trials-unfurnished"

    @cache
    def library() -> Library:
        return load_library(
            folder / "library.safetensors", FURNITURE if FURNITURE.is_dir() else None
        )

    def shard(number: int) -> list[Clip]:
        return [next(_candidates(library(), number, directions[number % len(directions)], lively))]

    clips: ClipSet = write_shards(folder / ("lively" if lively else "seven"), videos, shard)
    flows = clips.derived(
        "total-flow",
        {"flow": (torch.float32, [(SIZE, SIZE, 2)])},
        lambda n: {"flow": torch.from_numpy(total_flow(clips.read(n, "frames")))},
    )
    return [
        Trial(clips[n], directions[n % len(directions)], flows.read(n, "flow").numpy())
        for n in range(videos)
    ]


def _candidates(library: Library, number: int, direction: str, lively: bool) -> Iterator[Clip]:
    for attempt in count():
        # The seed's second number is 0 or 1 in every data source, so these scenes are new.
        rng = np.random.default_rng([number, 2 + lively, attempt])
        scene = RenderedScene(library, int(rng.integers(2**63)), lively)
        start, move = scene.start(rng), straight_move(direction)
        # Key frames first: most of the cost is in the rest, and many draws are rejected.
        draft = render_move(scene, start, *move, photo_size=16)
        if draft is None:
            continue
        motion = SIZE * draft.flow[-1].norm(dim=-1).mean()
        if (motion > LIVELY_PIXELS) if lively else (draft.poses is not None):
            clip = render_move(scene, start, *move, whole=True, photo_size=OVERSAMPLED_PHOTO)
            assert clip is not None
            yield replace(clip, focal=torch.tensor(start.focal).float().repeat(len(clip.frames), 1))


class Subject:
    """The model under test, with each trial's photo and camera already encoded."""

    @torch.no_grad()
    def __init__(self, model: CamViG, trials: list[Trial]) -> None:
        self.model, self.trials = model, trials
        self.device = model.transformer.device
        photos = (trial.clip.photo.to(self.device) / 255 for trial in trials)
        self.anchors = [model.anchor(photo) for photo in photos]
        self.cameras = torch.cat([model.codec.encode(*trial.camera()) for trial in trials])

    def prompt(self, numbers: list[int], cameras: Tensor, has_camera: bool = True) -> Prompt:
        anchors = [self.anchors[number] for number in numbers]
        return self.model.prompt(anchors, cameras if has_camera else None)

    @torch.no_grad()
    def flows(
        self, cameras: Tensor | None, sampling: Sampling, capture: bool = True
    ) -> Iterator[np.ndarray]:
        """Yield each trial's generated total flow, for (trials, 424) camera tokens or none.

        `capture` is as for `sample`.
        """
        tokens_in = self.cameras if cameras is None else cameras
        # In token order, a batch would need another pass at every wrong guess in any of its videos.
        at_once = 1 if self.model.config.transformer.order == "token" else AT_ONCE
        for first in range(0, len(self.trials), at_once):
            numbers = list(range(len(self.trials))[first : first + at_once])
            prompt = self.prompt(numbers, tokens_in[numbers], cameras is not None)
            videos = sample(self.model.transformer, prompt, sampling, seed=first, capture=capture)
            for number, video in zip(numbers, videos, strict=True):
                anchor = self.anchors[number]
                tokens = torch.cat([anchor.tokens[None], video.view(-1, GRID, GRID)])
                yield total_flow(self._frames(tokens, anchor))

    def _frames(self, tokens: Tensor, anchor: Anchor) -> Tensor:
        if isinstance(tokenizer := self.model.tokenizer, LookupFreeTokenizer):
            return tokenizer.frames_of(tokens)  # its decode would also track them, for nothing
        return tokenizer.decode(tokens, anchor).frames


def direction_of(flow: np.ndarray) -> str:
    """Name the move that a total flow shows, by the strongest of two shifts and an expansion."""
    outward = pixel_centres(SIZE, SIZE).numpy() - 0.5
    expansion = (flow * outward).sum(2).mean() / np.sqrt((outward**2).sum(2).mean())
    # In the order of DIRECTIONS: when the camera goes left, the picture goes right.
    strengths = np.array([*flow.mean((0, 1)), expansion])
    axis = int(np.abs(strengths).argmax())
    if abs(strengths[axis]) < STILL_PIXELS:
        return "still"
    return DIRECTIONS[2 * axis + int(strengths[axis] < 0)]


def scene_motion(flow: np.ndarray) -> float:
    """Return a total flow's mean length in pixels, less any drift of the whole picture."""
    return float(np.linalg.norm(flow - np.median(flow, (0, 1)), axis=2).mean())
