"""The model card's figures, on pictures of your own. docs/model-card.md defines each.

python benchmarks/pictures.py [--photos DIR] [--depth DIR] [--stereo DIR] [--things DIR]
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from camvig_core import CameraPath, CamViGPipeline, DepthMap, Finish, Video
from camvig_core.camera.pinhole import Cameras
from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.depth_file import read_depth
from camvig_core.image.flow import track
from camvig_core.image.raster import centres, dilate, erode, resize, sample, shape_of
from camvig_core.io.photo import read_photo
from camvig_core.models.tokenizers.digits import video_digits

UNIT_FOV = math.degrees(2 * math.atan(0.5))
"""The focal length is then the width, so that a slide moves the median depth by its amount."""
SLIDE, PAN = 0.08, 6.0
PAPERS_MOVES = ("left", "right", "up", "down", "forward", "backward")
Figures = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Camera:
    pipeline: CamViGPipeline
    depth_strength: float

    def __call__(
        self, photo: Tensor, path: CameraPath, tokens: Tensor | None = None, **finish: Any
    ) -> Video:
        settings = Finish(depth_strength=self.depth_strength, **finish)
        return self.pipeline(photo, path, finish=settings, tokens=tokens)


def move(name: str, amount: float | None = None, frames: int = 5) -> CameraPath:
    return CameraPath.move(name, amount, frames, UNIT_FOV)


def photos_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.suffix.lower() in (".jpg", ".jpeg"))


def centre_square(photo: Tensor, side: int) -> Tensor:
    least = min(shape_of(photo))
    top, left = ((each - least) // 2 for each in shape_of(photo))
    return resize(photo[top : top + least, left : left + least].contiguous(), (side, side))


def psnr(a: Tensor, b: Tensor, where: Tensor) -> float:
    return -10 * math.log10(max(float((a - b)[where].square().mean()), 1e-6))


def texture(picture: Tensor) -> Tensor:
    return torch.from_numpy(cv2.Laplacian(picture.mean(2).numpy(), -1)).abs()


def line_fit(values: Tensor, truth: Tensor) -> tuple[float, float]:
    slope, offset = np.polyfit(values.numpy(), truth.numpy(), 1)
    return float(slope), float(offset)


def following(camera: Camera, folder: Path) -> Figures:
    """The native clip alone: frames are drawn from the exact poses, and cannot disobey."""
    for number, file in enumerate(photos_in(folder)[::5]):
        photo = centre_square(read_photo(file), 256)
        for name in PAPERS_MOVES:
            path = move(name, 0.04 * (1 + number % 4), 17)
            tokens = camera.pipeline.generate_tokens(photo, path)
            seen = track(camera.pipeline.decode(tokens, photo).frames[::4])[-1]
            asked = camera_flow(torch.ones(128, 128), path.poses, focal_lengths(path.fov, 1))[-1]
            speed = float(((seen * asked).sum(2) / asked.square().sum(2)).median())
            yield "native clip: moves obeyed", 0.5 < speed < 2
            yield "native clip: speed error", abs(speed - 1)


def true_pan(photo: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A pan across the middle of a photo has a true answer: the rest of it. Gives its 17 frames,
    the points of the first that the last one sees, and where those lie outside it."""
    cameras, points = Cameras.along(move("pan_right", PAN, 17), 1), centres((320, 320))
    places = cameras.rays_in(cameras[:1]).in_source(points.flatten(1).T.numpy(), 0)
    places, whole = (
        torch.from_numpy(places).float().mT.unflatten(2, (320, 320)),
        centre_square(photo, 448),
    )
    frames = torch.stack([sample(whole, (64 + 320 * x) / 448, "bicubic") for x in places])
    return frames.clamp(0, 1), places[-1], (places[-1] - 0.5).abs().amax(0) > 0.5


def revealing(camera: Camera, folder: Path) -> Figures:
    path, others, digits = move("pan_right", PAN, 17), None, video_digits()
    for file in photos_in(folder)[::2]:
        truth, places, new = true_pan(read_photo(file))
        video = camera(truth[0], path)
        last, goal = video.frames[-1], truth[-1]
        own, inner = psnr(last, goal, new), erode(new, 2)
        yield "kept pixels, dB", psnr(last, goal, erode(~new, 4))
        yield "revealed pixels, dB", own
        yield "revealed detail", float(texture(last)[inner].mean() / texture(goal)[inner].mean())
        stretched = sample(truth[0], places)
        yield "  stretching the edge instead, dB", psnr(stretched, goal, new)
        values = digits.values(video.tokens[1:]) * torch.tensor([1, 1, 0])
        for kind, tokens in (
            ("the true", camera.pipeline.encode(truth)),
            ("an untinted", torch.cat([video.tokens[:1], digits.tokens(values)])),
            ("another photo's", others),
        ):
            if tokens is not None:
                last = camera(truth[0], path.resampled(2), tokens).frames[-1]
                yield f"  gain with {kind} clip's tokens, dB", psnr(last, goal, new) - own
        others = video.tokens


def parallax(camera: Camera, folder: Path) -> Figures:
    """NAME.jpg beside NAME.png, its disparity on any scale with 0 for unknown."""
    for file in photos_in(folder):
        photo, truth = read_photo(file), read_depth(file.with_suffix(".png"))
        video, known = camera(photo, move("right", SLIDE)), truth > 0
        known[:, : round(2 * SLIDE * known.shape[1])] = False  # this strip leaves the picture
        source = file.stem.partition("_")[0]
        for kind, frames in ("", video.frames), (", native clip", video.native[::4]):
            travel = resize(-track(frames)[-1, ..., 0].contiguous(), shape_of(truth))
            together = torch.stack([travel[known], truth[known]])
            yield f"parallax, {source}{kind}", float(together.corrcoef()[0, 1].nan_to_num())


def second_view(camera: Camera, folder: Path) -> Figures:
    """A folder for each pair: left.jpg, right.jpg, and left.png, three times the disparity."""
    for pair in sorted(filter(Path.is_dir, folder.iterdir())):
        left, right = (read_photo(pair / f"{side}.jpg") for side in ("left", "right"))
        pixels = read_depth(pair / "left.png") / 3
        known, width = pixels > 0, left.shape[1]
        path = move("right", float(pixels[known].median()) / width, 2)
        told = camera(left, path, depth=DepthMap(known / pixels.clamp(min=1e-3), metric=True))
        inside = torch.ones_like(known)
        inside[:, -math.ceil(pixels.max()) :] = False
        yield "second view from true depth, dB", psnr(told.frames[-1], right, inside)

        depth = camera(left, move("still", frames=1)).depth
        guess = depth * line_fit(depth[known], pixels[known])[0] if depth.any() else depth
        lowest = erode(pixels.where(known, torch.inf), 2)
        true, found = (dilate(pixels, 2) - lowest > 3), (dilate(guess, 1) - erode(guess, 1) > 3)
        right_share = float((found & dilate(true, 3)).sum() / found.sum().clamp(min=1))
        found_share = float((true & dilate(found, 3)).sum() / true.sum())
        yield "outlines, F1", 2 * right_share * found_share / max(right_share + found_share, 1e-9)


def rigidity(camera: Camera, folder: Path) -> Figures:
    """NAME.jpg beside NAME.png, in which each flat or shallow rigid thing has a number above 0."""
    for file in photos_in(folder):
        photo, labels = read_photo(file), read_depth(file.with_suffix(".png"))
        travel = track(camera(photo, move("left", SLIDE)).frames)[-1, ..., 0]
        terms = F.pad(centres(shape_of(photo)).movedim(0, -1), (0, 1), value=1)
        for label in labels[labels > 0].unique():
            inside = (labels == label) & (terms[..., 0] + travel < 0.98)
            plane = torch.linalg.lstsq(terms[inside], travel[inside][:, None]).solution
            warp = 100 * float((travel[inside] - terms[inside] @ plane[:, 0]).abs().quantile(0.99))
            yield "warp of rigid things, % of the width", warp
            yield "rigid things that stay whole", warp < 0.5


def main() -> None:
    parts = {
        "photos": (following, revealing),
        "depth": (parallax,),
        "stereo": (second_view,),
        "things": (rigidity,),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    for name, measures in parts.items():
        parser.add_argument(f"--{name}", type=Path, metavar="DIR", help=measures[-1].__doc__)
    parser.add_argument("--checkpoint", type=Path, help="default: the bundled weights")
    parser.add_argument("--depth-strength", type=float, default=1.0, help="0 is a flat card")
    options = parser.parse_args()
    camera = Camera(CamViGPipeline.from_pretrained(options.checkpoint), options.depth_strength)
    for name, measures in parts.items():
        for measure in measures if (folder := getattr(options, name)) else ():
            figures = defaultdict(list)
            for figure, value in measure(camera, folder):
                figures[figure].append(value)
            for figure, values in figures.items():
                mean, median = np.mean(values), np.median(values)
                print(f"{figure:48} mean {mean:6.3f}  median {median:6.3f}  of {len(values)}")


if __name__ == "__main__":
    main()
