"""Operations on (H, W) or (H, W, C) float images, in torch, with OpenCV where it is faster.

Points are (2, ...), x then y, in fractions of the image: one set of points reads maps of any size.
"""

import math

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from .camera.projection import pixel_centres
from .diffuse import diffuse

Shape = tuple[int, int]
"""Height and width."""

_OPENCV_MAX_SIDE = 32_766
_ROW = 256
_SIDEWAYS = 8


def shape_of(image: Tensor) -> Shape:
    return image.shape[0], image.shape[1]


def scaled(shape: Shape, scale: float) -> Shape:
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def shrunk(shape: Shape, side: float) -> Shape:
    """The same aspect, within the area of a square of that side and thrice its length."""
    return scaled(shape, min(1, side / math.sqrt(shape[0] * shape[1]), 3 * side / max(shape)))


def centres(shape: Shape, device: torch.device) -> Tensor:
    """(2, H, W) points."""
    return pixel_centres(*shape, device).movedim(-1, 0).contiguous()


def ramp(values: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    """0 up to `low`, 1 from `high` on."""
    return ((values - low) / (high - low)).clamp_(0, 1)


def sample(image: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """The image at the points. Its border continues outwards."""
    height, width = shape_of(image)
    shape = (*points.shape[1:], *image.shape[2:])
    if not points.numel():
        return image.new_empty(shape)
    if image.device.type == "mps" and mode != "bilinear":  # not in every release of torch
        return sample(image.cpu(), points.cpu(), mode).to(image.device)
    if not _opencv_takes(image) or mode == "nearest":
        # Stopping at the outermost centres spares MPS the border padding that it lacks.
        padding = "border" if mode == "bicubic" else "zeros"
        x = (2 * points[0] - 1).clamp(1 / width - 1, 1 - 1 / width)
        y = (2 * points[1] - 1).clamp(1 / height - 1, 1 - 1 / height)
        grid = torch.stack([x, y], -1).view(1, 1, -1, 2)
        return _image(
            F.grid_sample(_batch(image), grid, mode, padding, align_corners=False)
        ).reshape(shape)
    count = points[0].numel()
    row = _ROW * (1 + count // (_ROW * _OPENCV_MAX_SIDE))
    x, y = maps = points.new_empty(2, count + -count % row)
    for axis, side in enumerate((width, height)):
        torch.mul(points[axis].reshape(-1), side, out=maps[axis, :count])
        maps[axis].sub_(0.5).clamp_(0, side - 1)
    maps[:, count:] = 0
    found = cv2.remap(
        image.numpy(),
        x.view(-1, row).numpy(),
        y.view(-1, row).numpy(),
        cv2.INTER_CUBIC if mode == "bicubic" else cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return torch.from_numpy(found).flatten(0, 1)[:count].view(shape)


def resize(image: Tensor, shape: Shape) -> Tensor:
    """Bilinear where it grows, averaging where it shrinks."""
    if shape == shape_of(image):
        return image
    grows = shape[0] >= image.shape[0] and shape[1] >= image.shape[1]
    if grows and _opencv_takes(image):
        return torch.from_numpy(cv2.resize(image.numpy(), shape[::-1]))
    # Only the CPU antialiases at every ratio.
    batch = _batch(image if grows else image.cpu())
    resized = F.interpolate(batch, shape, mode="bilinear", antialias=not grows)
    return _image(resized).reshape(*shape, *image.shape[2:]).to(image.device).contiguous()


def pool(image: Tensor, cell: int) -> Tensor:
    """The mean of each square of pixels. The cell divides both sides."""
    if _opencv_takes(image):
        size = image.shape[1] // cell, image.shape[0] // cell
        return torch.from_numpy(cv2.resize(image.numpy(), size, interpolation=cv2.INTER_AREA))
    return _image(F.avg_pool2d(_batch(image), cell)).squeeze(-1)


def dilate(image: Tensor, radius: int) -> Tensor:
    """The largest value in a square around each pixel."""
    side = 2 * radius + 1
    if _opencv_takes(image):
        square = cv2.getStructuringElement(cv2.MORPH_RECT, (side, side))
        return torch.from_numpy(cv2.dilate(image.numpy(), square, borderType=cv2.BORDER_REPLICATE))
    rows = F.max_pool2d(_batch(image), (1, side), 1, (0, radius))
    return _image(F.max_pool2d(rows, (side, 1), 1, (radius, 0))).reshape(image.shape)


def erode(image: Tensor, radius: int) -> Tensor:
    return -dilate(-image, radius)


def blur(image: Tensor, sigma: float) -> Tensor:
    radius = math.ceil(2.5 * sigma)
    taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1, device=image.device) / sigma) ** 2)
    taps /= taps.sum()
    if _opencv_takes(image):
        line, border = taps.numpy(), cv2.BORDER_REPLICATE
        return torch.from_numpy(cv2.sepFilter2D(image.numpy(), -1, line, line, borderType=border))
    planes = F.pad(_batch(image).transpose(0, 1), (radius,) * 4, mode="replicate")
    planes = F.conv2d(F.conv2d(planes, taps.view(1, 1, 1, -1)), taps.view(1, 1, -1, 1))
    return _image(planes.transpose(0, 1)).reshape(image.shape)


def spread(image: Tensor, known: Tensor) -> Tensor:
    """The image, continued smoothly from where the (H, W) confidence is above 0."""
    return _image(diffuse(_batch(image), known.float()[None, None])).reshape(image.shape)


def spread_sideways(image: Tensor, known: Tensor) -> Tensor:
    """Like `spread`, but mostly along rows, so that sky stays above ground however far it goes."""
    narrow = image.shape[0], max(1, image.shape[1] // _SIDEWAYS)
    layers, known = image.view(*shape_of(image), -1), known.float()[..., None]
    squeezed = resize(torch.dstack([layers * known, known]), narrow)
    weight = squeezed[..., -1:]
    rows = spread(squeezed[..., :-1] / weight.clamp(min=1e-9), (2 * weight[..., 0]).clamp(max=1))
    rows = resize(rows, shape_of(image)).view_as(layers)
    rest = spread((layers - rows) * known, known[..., 0].clamp(min=0.004))
    return (rows + rest).view_as(image)


def quantise(pixels: Tensor) -> Tensor:
    """uint8 from (H, W, 3) floats that may overshoot 0..1."""
    if _opencv_takes(pixels):
        values = pixels.numpy()
        return torch.from_numpy(cv2.addWeighted(values, 255, values, 0, 0, dtype=cv2.CV_8U))
    return (pixels * 255).round_().clamp_(0, 255).byte()


def _opencv_takes(image: Tensor) -> bool:
    return image.device.type == "cpu" and max(image.shape) <= _OPENCV_MAX_SIDE


def _batch(image: Tensor) -> Tensor:
    return (image[None] if image.ndim == 2 else image.movedim(-1, 0))[None]


def _image(batch: Tensor) -> Tensor:
    return batch[0].movedim(0, -1).contiguous()
