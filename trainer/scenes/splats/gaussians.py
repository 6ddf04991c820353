"""Reads Gaussians from plain and compressed PLY files, and evaluates their colours."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit
from torch import Tensor

from camvig_core.errors import CamViGError

from .ply import read_tables

SH_0 = 0.5 / math.sqrt(math.pi)  # the spherical harmonic of degree 0
CHUNK = 256  # compressed splats that share their ranges
LARGEST = 1e15  # so that squares stay finite


@dataclass(frozen=True)
class Gaussians:
    means: Tensor
    """(N, 3)."""
    quaternions: Tensor
    """(N, 4) unit wxyz."""
    scales: Tensor
    """(N, 3) standard deviations."""
    opacities: Tensor
    """(N,) in 0..1."""
    harmonics: Tensor
    """(N, (degree + 1) ** 2, 3)."""

    @property
    def degree(self) -> int:
        return math.isqrt(self.harmonics.shape[1]) - 1

    def to(self, device: torch.device) -> "Gaussians":
        return Gaussians(*(tensor.to(device) for tensor in vars(self).values()))


def read_gaussians(file: Path) -> Gaussians:
    """Read a PLY file, less any splats with the NaN or huge values that training can leave."""
    try:
        tables = read_tables(file)
        if "vertex" not in tables:
            raise ValueError("it has no splats")
        with np.errstate(all="ignore"):
            parts = _compressed(tables) if "chunk" in tables else _plain(tables["vertex"])
            means, quaternions, scales, opacities, harmonics = (
                torch.from_numpy(part.astype(np.float32, copy=False)) for part in parts
            )
        valid = quaternions.norm(dim=1) > 1e-9
        for part in (means, quaternions, scales, opacities, harmonics):
            valid &= (part.abs() < LARGEST).reshape(len(means), -1).all(1)
        if not valid.any():
            raise ValueError("none of its splats has finite numbers")
    except (OSError, ValueError) as error:
        why = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
        raise CamViGError(f"Cannot read the splats {file}: {why:.200}.") from None
    return Gaussians(
        means[valid],
        F.normalize(quaternions[valid]),
        scales[valid],
        opacities[valid],
        harmonics[valid],
    )


def colours(harmonics: Tensor, directions: Tensor) -> Tensor:
    """Return (N, 3) RGB along (N, 3) unit world directions from the camera to each splat."""
    x, y, z = directions.unbind(1)
    xx, yy, zz = x * x, y * y, z * z
    # Real spherical harmonics by degree, then order: (4 pi times the factor squared, polynomial).
    terms = [
        *((1, torch.ones_like(x)), (3, -y), (3, z), (3, -x)),
        *((15, x * y), (15, -y * z), (5 / 4, 3 * zz - 1), (15, -x * z), (15 / 4, xx - yy)),
        *((35 / 8, y * (yy - 3 * xx)), (105, x * y * z), (21 / 8, y * (1 - 5 * zz))),
        *((7 / 4, z * (5 * zz - 3)), (21 / 8, x * (1 - 5 * zz)), (105 / 4, z * (xx - yy))),
        (35 / 8, x * (3 * yy - xx)),
    ][: harmonics.shape[1]]
    basis = torch.stack([SH_0 * math.sqrt(factor) * term for factor, term in terms], 1)
    return ((basis[..., None] * harmonics).sum(1) + 0.5).clamp(min=0)


def _plain(vertex: np.ndarray) -> list[np.ndarray]:
    names = vertex.dtype.names or ()
    if "opacity" not in names or "scale_0" not in names:
        raise ValueError("it is a plain point cloud, with no opacity or scale")
    if "f_dc_0" not in names and "red" in names:
        flat = (_columns(vertex, "red", "green", "blue") / 255 - 0.5) / SH_0
    else:
        flat = _columns(vertex, "f_dc_0", "f_dc_1", "f_dc_2")
    if "scale_2" in names:
        scales = np.exp(_columns(vertex, "scale_0", "scale_1", "scale_2"))
    else:  # 2D Gaussian splatting stores flat discs, whose normal is the third axis
        scales = np.pad(np.exp(_columns(vertex, "scale_0", "scale_1")), ((0, 0), (0, 1)))
    return [
        _columns(vertex, "x", "y", "z"),
        _columns(vertex, "rot_0", "rot_1", "rot_2", "rot_3"),
        scales,
        expit(_columns(vertex, "opacity")[:, 0]),
        np.concatenate([flat[:, None], _higher_harmonics(vertex)], 1),
    ]


def _compressed(tables: dict[str, np.ndarray]) -> list[np.ndarray]:
    vertex, chunks = tables["vertex"], tables["chunk"]
    harmonics = tables.get("sh", vertex)
    if len(chunks) != -(-len(vertex) // CHUNK) or len(harmonics) != len(vertex):
        raise ValueError("its compressed tables differ in length")

    def fractions(name: str, *bits: int) -> np.ndarray:
        """Unpack a column's bit fields into 0..1, the highest first."""
        tops, shifts = 2 ** np.array(bits) - 1, sum(bits) - np.cumsum(bits)
        return (_columns(vertex, name, kind=np.int64) >> shifts & tops) / tops

    def ranged(shares: np.ndarray, *names: str) -> np.ndarray:
        low, high = (_columns(chunks, *(end + name for name in names)) for end in ("min_", "max_"))
        chunk = np.arange(len(vertex)) // CHUNK
        return low[chunk] + shares * (high - low)[chunk]

    rgba = fractions("packed_color", 8, 8, 8, 8)
    rgb = ranged(rgba[:, :3], *"rgb") if "min_r" in (chunks.dtype.names or ()) else rgba[:, :3]
    # A unit quaternion's largest part follows from the other three; two bits say which it is.
    packed = fractions("packed_rotation", 2, 10, 10, 10)
    small = (packed[:, 1:] - 0.5) * math.sqrt(2)
    largest = np.arange(4) == (packed[:, :1] * 3).round()
    quaternions = np.empty((len(vertex), 4))
    quaternions[~largest], quaternions[largest] = (
        small.flatten(),
        np.sqrt((1 - (small**2).sum(1)).clip(0)),
    )
    higher = (_higher_harmonics(harmonics) + 0.5) / 32 - 4
    return [
        ranged(fractions("packed_position", 11, 10, 11), *"xyz"),
        quaternions,
        np.exp(ranged(fractions("packed_scale", 11, 10, 11), "scale_x", "scale_y", "scale_z")),
        rgba[:, 3],
        np.concatenate([((rgb - 0.5) / SH_0)[:, None], higher], 1),
    ]


def _higher_harmonics(table: np.ndarray) -> np.ndarray:
    """Return (N, K, 3) coefficients. The file has all of red's, then green's, then blue's."""
    count = sum(name.startswith("f_rest_") for name in table.dtype.names or ())
    if count not in (0, 9, 24, 45):
        raise ValueError(f"it has {count} f_rest values, and degrees 0 to 3 have 0, 9, 24 or 45")
    values = _columns(table, *(f"f_rest_{number}" for number in range(count)))
    return values.reshape(len(table), 3, count // 3).swapaxes(1, 2)


def _columns(table: np.ndarray, *names: str, kind: type = np.float32) -> np.ndarray:
    columns: np.ndarray = np.empty((len(table), len(names)), kind)
    for number, name in enumerate(names):
        if name not in (table.dtype.names or ()):
            raise ValueError(f"it lacks the property {name}")
        columns[:, number] = table[name]
    return columns
