"""The models and textures that scenes are furnished with, converted once and cached."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import torch
from skimage import data as sample_photos
from tqdm import tqdm

from camvig_core.errors import CamViGError
from camvig_core.io.tensor_file import DamagedFile, TensorFile, write_tensors

from . import textures
from .furniture import read_furniture
from .mesh import Mesh

FURNITURE = Path("/usr/share/sweethome3d/furniture")


@dataclass(frozen=True)
class Library:
    models: dict[str, list[Mesh]]
    """Meshes by kind: person, animal, plant, tree, vehicle, opening, small, furniture, outdoor.
    Some are also listed under their role in a room, such as bed or kitchenware."""
    atlas: np.ndarray
    swatches: dict[str, list[int]]
    """Texture numbers by kind: grain, pattern, tiling, facade, printed, ground, and found,
    which are the furniture's own and patches of photos."""


def archives_in(furniture: Path | None) -> list[Path]:
    return sorted(furniture.glob("*.sh3f")) if furniture else []


def load_library(cache: Path, furniture: Path | None) -> Library:
    """Read the library from its cache, converting the furniture first if need be.

    With no `furniture` folder, scenes are built from plain shapes alone.
    """
    if not cache.exists():
        _convert(cache, archives_in(furniture))
    try:
        return _read(cache)
    except (DamagedFile, ValueError, KeyError, TypeError) as error:
        raise CamViGError(f"{cache} is damaged: delete it to remake it.") from error


def _read(cache: Path) -> Library:
    file = TensorFile(cache)
    index = json.loads(file.metadata["index"])
    stored = {name: tensor.numpy() for name, tensor in file.read().items()}
    models: dict[str, list[Mesh]] = {}
    for number, kinds in enumerate(index["kinds"]):
        mesh = Mesh(*(stored[f"{number}.{field.name}"] for field in fields(Mesh)))
        for kind in kinds.split():
            models.setdefault(kind, []).append(mesh)
    return Library(models, stored["atlas"], index["swatches"])


def _convert(cache: Path, archives: list[Path]) -> None:
    pictures: dict[bytes, int] = {}
    arrays: dict[str, np.ndarray] = {}
    kinds: list[str] = []
    icons = []
    for archive in archives:
        for kind, mesh, icon in tqdm(read_furniture(archive, pictures), archive.stem):
            icons.append(icon)
            if mesh is not None:
                arrays |= {f"{len(kinds)}.{name}": array for name, array in vars(mesh).items()}
                kinds.append(kind)
    side = textures.TILE
    tiles = [np.frombuffer(picture, np.uint8).reshape(side, side, 3) for picture in pictures]
    rng = np.random.default_rng(0)
    swatches = {"found": list(range(len(tiles)))} if tiles else {}
    soils = [sample_photos.grass(), sample_photos.gravel()]
    makers = {
        "grain": textures.grain,
        "pattern": textures.pattern,
        "tiling": textures.tiling,
        "facade": textures.facade,
        "printed": lambda rng: textures.printed(rng, icons),
        "ground": lambda rng: textures.ground(rng, soils),
    }
    count = 100 if archives else 6
    for kind, make in makers.items():
        swatches[kind] = list(range(len(tiles), len(tiles) + count))
        tiles += [(make(rng).clip(0, 1) * 255).astype(np.uint8) for _ in range(count)]
    arrays["atlas"] = textures.build_atlas(tiles)
    index = json.dumps({"kinds": kinds, "swatches": swatches})
    write_tensors(cache, {name: torch.tensor(each) for name, each in arrays.items()}, index=index)
