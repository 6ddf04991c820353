"""Operations on (H, W) or (H, W, C) image tensors on the CPU, mostly through OpenCV.

Points are (2, ...) tensors of x and y in fractions of the image, so the same points can sample maps
of any resolution.
"""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

Shape = tuple[int, int]
"""Height and width."""

OPENCV_MAX_SIDE = 32_766
_ROW_SQUEEZE = 8


def shape_of(image: Tensor) -> Shape:
    return image.shape[0], image.shape[1]


def scaled(shape: Shape, scale: float) -> Shape:
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def shape_within(shape: Shape, side: float) -> Shape:
    """Scale a shape down to at most `side`² pixels, and to a long side of at most 3 x `side`."""
    return scaled(shape, min(1, side / math.sqrt(shape[0] * shape[1]), 3 * side / max(shape)))


def pixel_centres(height: int, width: int, device: torch.device | None = None) -> Tensor:
    """Return the (height, width, 2) x and y of every pixel's centre."""
    x = (torch.arange(width, device=device) + 0.5) / width
    y = (torch.arange(height, device=device) + 0.5) / height
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


def centres(shape: Shape, device: torch.device | None = None) -> Tensor:
    """Return every pixel's centre as (2, H, W) points."""
    return pixel_centres(*shape, device).movedim(-1, 0).contiguous()


def centres_in(box: Tensor, shape: Shape) -> Tensor:
    """Return the (2, H, W) pixel centres of a map that covers a (left, top, right, bottom) box."""
    first, last = box.view(2, 2, 1, 1)
    return first + centres(shape) * (last - first)


def ramp(values: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """Map `low`..`high` linearly to 0..1, and clamp."""
    return ((values - low) / (high - low)).clamp_(0, 1)


def sample(image: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Sample the image at the points. Points outside it take the value at its border."""
    grid = (2 * points - 1).flatten(1).T[None, None]
    found = F.grid_sample(_batch(image), grid, mode, "border", align_corners=False)
    return found[0, :, 0].T.reshape(*points.shape[1:], *image.shape[2:])


def resize(image: Tensor, shape: Shape) -> Tensor:
    """Resize bilinearly, with antialiasing if either side shrinks."""
    if shape == shape_of(image):
        return image
    grows = shape[0] >= image.shape[0] and shape[1] >= image.shape[1]
    if grows:
        return _like(cv2.resize(image.numpy(), shape[::-1]), image)
    resized = F.interpolate(_batch(image), shape, mode="bilinear", antialias=True)
    return resized[0].movedim(0, -1).reshape(*shape, *image.shape[2:]).contiguous()


def squashed(photo: Tensor, size: int) -> Tensor:
    """Resize the whole of an (H, W, 3) photo to (size, size, 3), whatever its aspect."""
    # On the CPU, because MPS cannot resize with anti-aliasing.
    planes = photo.cpu().permute(2, 0, 1)[None]
    small = F.interpolate(planes, (size, size), mode="bicubic", antialias=True)
    return small[0].permute(1, 2, 0).clamp(0, 1).to(photo.device)


def pool(image: Tensor, shape: Shape) -> Tensor:
    """Downsample by averaging the area under each new pixel."""
    return _like(cv2.resize(image.numpy(), shape[::-1], interpolation=cv2.INTER_AREA), image)


def dilate(image: Tensor, radius: int) -> Tensor:
    """Return the largest value in a square around each pixel. Masks may be boolean."""
    return _morphed(image, radius, cv2.MORPH_DILATE)


def erode(image: Tensor, radius: int) -> Tensor:
    return _morphed(image, radius, cv2.MORPH_ERODE)


def step_height(disparity: Tensor, radius: int) -> Tensor:
    """Return the height of the discontinuity within `radius` pixels of each pixel.

    A slope gives 0 however steep it is, because its range doubles with the radius and a step's does
    not.
    """
    inner, outer = (dilate(disparity, r) - erode(disparity, r) for r in (radius, 2 * radius))
    return (2 * inner - outer).clamp(min=0)


def minmod_slope(image: Tensor) -> Tensor:
    """Return the slope of an (H, W) map in units a pixel, undisturbed by jumps between two pixels.

    Along each axis it takes the gentler of the two steps beside a pixel, or 0 at a peak or trough.
    """
    slopes = []
    for axis, count in enumerate(image.shape):
        steps = image.diff(1, axis, image.narrow(axis, 0, 1), image.narrow(axis, -1, 1))
        before, after = steps.narrow(axis, 0, count), steps.narrow(axis, 1, count)
        slopes.append(before.abs().minimum(after.abs()).mul_(before * after > 0))
    return slopes[0].add_(slopes[1])


def blur(image: Tensor, sigma: float) -> Tensor:
    side, border = 2 * math.ceil(2.5 * sigma) + 1, cv2.BORDER_REPLICATE
    return _like(cv2.GaussianBlur(image.numpy(), (side, side), sigma, borderType=border), image)


def weighted_blur(values: Tensor, weights: Tensor, sigma: float) -> Tensor:
    """Return a Gaussian blur in which each pixel counts by its weight (normalised convolution)."""
    return blur(values * weights, sigma) / blur(weights, sigma).clamp(min=1e-6)


def nearest(marked: Tensor) -> tuple[Tensor, Tensor]:
    """Return each pixel's distance to the closest marked pixel, and that pixel's flat index.

    If no pixel is marked, every index is 0.
    """
    distance, label = cv2.distanceTransformWithLabels(
        (~marked).numpy().view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    indices = np.append(0, np.flatnonzero(marked.numpy()))
    return torch.from_numpy(distance), torch.from_numpy(indices.take(np.asarray(label, np.intp)))


def components(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return a mask's connected components, with 0 outside it, and OpenCV's statistics of each."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.byte().numpy())
    return torch.from_numpy(labels).long(), torch.from_numpy(statistics)


def push_pull(image: Tensor, known: Tensor) -> Tensor:
    """Fill an image smoothly from the pixels whose (H, W) confidence, in 0..1, is above 0.

    The result is float. If there are no such pixels, it is 0.
    """
    values = image.numpy().reshape(*shape_of(image), -1)
    return torch.from_numpy(_push_pull(values, known.float().numpy())).view(image.shape)


def push_pull_rows(image: Tensor, known: Tensor) -> Tensor:
    """A push-pull fill that runs mostly along rows, so that sky stays above the ground."""
    narrow = image.shape[0], max(1, image.shape[1] // _ROW_SQUEEZE)
    layers, known = image.view(*shape_of(image), -1), known.float()[..., None]
    squeezed = resize(torch.dstack([layers * known, known]), narrow)
    weight = squeezed[..., -1:]
    rows = push_pull(squeezed[..., :-1] / weight.clamp(min=1e-9), (2 * weight[..., 0]).clamp(max=1))
    rows = resize(rows, shape_of(image))
    rest = push_pull((layers - rows) * known, known[..., 0].clamp(min=0.004))
    return (rows + rest).view_as(image)


def quantise(pixels: Tensor) -> Tensor:
    """Convert floats in 0..1 to uint8, rounding and clamping."""
    values = pixels.numpy()
    return _like(cv2.addWeighted(values, 255, values, 0, 0, dtype=cv2.CV_8U), pixels)


def blend(under: Tensor, over: Tensor, share: Tensor) -> Tensor:
    """Composite one uint8 image over another, with an (H, W) uint8 `share` as its alpha."""
    return torch.from_numpy(blend_arrays(under.numpy(), over.numpy(), share.numpy()))


def blend_arrays(under: np.ndarray, over: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Do what `blend` does, on NumPy arrays."""
    result = cv2.copyTo(over, share, under.copy())
    partly = np.flatnonzero((share > 0) & (share < 255))
    below, above = (x.reshape(share.size, -1)[partly].astype(np.float32) for x in (under, over))
    weight = share.reshape(-1, 1)[partly] / np.float32(255)
    result.reshape(share.size, -1)[partly] = below + (above - below) * weight + 0.5
    return result


def _push_pull(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    (height, width, channels), share = values.shape, known[..., None]
    if height == width == 1:
        return values * (share > 0).astype(np.float32)
    weighted, weight = values * share, cv2.pyrDown(known)
    sums = cv2.pyrDown(weighted).reshape(*weight.shape, channels)
    coarse = _push_pull(sums / (weight[..., None] + 1e-30), np.minimum(2 * weight, 1))
    finer = cv2.pyrUp(coarse, dstsize=(width, height)).reshape(values.shape)
    finer *= 1 - share
    return np.add(weighted, finer, out=finer)


def _morphed(image: Tensor, radius: int, operation: int) -> Tensor:
    if image.dtype == torch.bool:
        return _morphed(image.view(torch.uint8), radius, operation).view(torch.bool)
    square, border = np.ones((2 * radius + 1,) * 2, np.uint8), cv2.BORDER_REPLICATE
    return _like(cv2.morphologyEx(image.numpy(), operation, square, borderType=border), image)


def _batch(image: Tensor) -> Tensor:
    return (image[None] if image.ndim == 2 else image.movedim(-1, 0))[None]


def _like(result: np.ndarray, image: Tensor) -> Tensor:
    """Return OpenCV's result as a tensor, and restore the channel axis if OpenCV dropped it."""
    return torch.from_numpy(result).view(*result.shape[:2], *image.shape[2:])
