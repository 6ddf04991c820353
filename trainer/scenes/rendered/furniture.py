"""Reads Sweet Home 3D furniture libraries, which are zip files of OBJ models with real sizes."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import trimesh
from PIL import Image

from camvig_core.errors import CamViGError

from . import textures
from .mesh import UNTEXTURED, Mesh, joined, unit

MOST_FACES = 9000
PLANT_WORDS = "plant ficus bamboo yucca lily tulips orchids flower cactus bonsai spathi bush hedge"
ROLES = {
    "bed": "bed,futon,crib",
    "sofa": "sofa,couch,armchair,seats",
    "table": "table",
    "desk": "desk,desk table,dressing table,technical table,workbench",
    "chair": "chair,armchair,stool",
    "cupboard": "cabinet,cupboard,wardrobe,chest,bookcase,shelves,drawers,locker,stand,piano",
    "appliance": "fridge,refrigerator,cooker,stove,machine,freezer,island,double oven",
    "screen": "tv,tv 16:9,laptop,screen,ibook,imac 2004,scanner,desk lamp,little lamp",
    "basin": "basin,washbasin,bath,bathtub,vanity,toilets unit,lavatory,shower stall,towel rack",
}
"""For each role in a room, the endings of the names of the models that can fill it."""


def read_furniture(
    file: Path, pictures: dict[bytes, int]
) -> Iterator[tuple[str, Mesh | None, np.ndarray]]:
    """Yield each model's space-separated kinds, its mesh and its RGBA icon.

    Textures that are new are added to `pictures`, which gives each a number.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            for entry in _catalogue(archive):
                icon = Image.open(archive.open(entry["icon"].lstrip("/"))).convert("RGBA")
                mesh = _read_model(archive, entry, pictures)
                kinds = [_kind(entry, mesh.size), *_roles(entry, mesh.size)] if mesh else []
                yield " ".join(kinds), mesh, np.asarray(icon.resize((128, 128)))
    except (zipfile.BadZipFile, zlib.error, OSError, LookupError, ValueError) as error:
        raise CamViGError(f"Cannot read the furniture library {file}: {error}.") from None


def _catalogue(archive: zipfile.ZipFile) -> list[dict[str, str]]:
    entries: dict[str, dict[str, str]] = {}
    for line in archive.read("PluginFurnitureCatalog.properties").decode("latin-1").splitlines():
        key, _, value = line.partition("=")
        name, _, number = key.partition("#")
        if number.isdigit():
            entries.setdefault(number, {})[name] = value.strip()
    return list(entries.values())


def _kind(entry: dict[str, str], size: np.ndarray) -> str:
    name, category = entry["name"].lower(), entry["category"]
    if category == "Characters":
        return "person" if any(word in name for word in ("male", "boy", "girl")) else "animal"
    if "Tree" in entry.get("tags", "") or any(word in name for word in PLANT_WORDS.split()):
        return "tree" if size[1] > 2.2 else "plant"
    if size.max() < 0.6:
        return "small"
    kinds = {"Vehicles": "vehicle", "Doors and windows": "opening", "Exterior": "outdoor"}
    return kinds.get(category, "furniture")


def _roles(entry: dict[str, str], size: np.ndarray) -> list[str]:
    name, small = f" {entry['name'].lower()}", size.max() < 0.6
    if entry["category"] == "Kitchen" and small:
        return ["kitchenware"]
    return [
        role
        for role, endings in ROLES.items()
        if name.endswith(tuple(f" {ending}" for ending in endings.split(",")))
        if role == "screen" or not small
    ]


def _read_model(
    archive: zipfile.ZipFile, entry: dict[str, str], pictures: dict[bytes, int]
) -> Mesh | None:
    """Return the model at its real size, standing on the origin, or None if it is all glass."""
    file = PurePosixPath(entry["model"].lstrip("/"))
    beside = {
        str(PurePosixPath(name).relative_to(file.parent)): archive.read(name)
        for name in archive.namelist()
        if name.startswith(f"{file.parent}/") and not name.endswith((".obj", "/"))
        if entry.get("multiPartModel") == "true" or PurePosixPath(name).stem == file.stem
    }
    loaded = trimesh.exchange.obj.load_obj(io.BytesIO(archive.read(str(file))), resolver=beside)
    parts = [_read_part(part, pictures) for part in loaded["geometry"].values() if "faces" in part]
    if not any(parts):
        return None
    turn = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)
    mesh = joined([part for part in parts if part]).placed((0, 0, 0), turn)
    size = np.array([entry[side] for side in ("width", "height", "depth")], np.float32) / 100
    fractions = (mesh.corners - mesh.corners.min((0, 1))) / mesh.size.clip(1e-6)
    corners = (fractions - np.array([0.5, 0, 0.5], np.float32)) * size
    return _simplified(Mesh(corners, mesh.normals, mesh.uv, mesh.part, mesh.colour, mesh.texture))


def _read_part(part: dict, pictures: dict[bytes, int]) -> Mesh | None:
    faces = trimesh.geometry.triangulate_quads(part["faces"])
    material = getattr(part.get("visual"), "material", None)
    opacity = np.ravel(getattr(material, "kwargs", {}).get("d", 1))[0]
    if not len(faces) or float(opacity) < 0.5:
        return None
    corners = part["vertices"][faces].astype(np.float32)
    flat = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    smooth = part.get("vertex_normals")
    normals = np.repeat(flat[:, None], 3, 1) if smooth is None else smooth[faces]
    image, uv = getattr(material, "image", None), getattr(part.get("visual"), "uv", None)
    if image is not None and uv is not None and image.width > 2:
        picture = image.convert("RGB").resize((textures.TILE, textures.TILE)).tobytes()
        texture, colour = pictures.setdefault(picture, len(pictures)), np.ones(3)
        uv = uv[faces]
    else:
        texture, colour = UNTEXTURED, getattr(material, "diffuse", np.full(3, 180))[:3] / 255
        # Projected along each face's main axis, in case the scene paints the part.
        kept = np.array([[2, 1], [0, 2], [0, 1]])[abs(flat).argmax(1)]
        uv = np.take_along_axis(corners, kept[:, None], 2) / max(np.ptp(corners), 1e-6)
    return Mesh(
        corners,
        normals.astype(np.float32),
        uv.astype(np.float32),
        np.zeros(len(faces), np.int32),
        colour[None].astype(np.float32),
        np.array([texture]),
    )


def _simplified(mesh: Mesh) -> Mesh:
    """Merge nearby vertices until the model is light enough to rebuild in every scene."""
    points = mesh.corners.reshape(-1, 3)
    for cells in (160, 100, 64, 40):
        if len(mesh.corners) <= MOST_FACES:
            return mesh
        keys = np.floor(points / mesh.size.max() * cells).astype(np.int64) @ [1, 1 << 10, 1 << 20]
        cluster = np.unique(keys, return_inverse=True)[1]
        a, b, c = np.sort(cluster.reshape(-1, 3), 1).T
        kept = np.unique(a + (b << 20) + (c << 40), return_index=True)[1]
        kept = kept[((a != b) & (b != c))[kept]]
        if len(kept) <= MOST_FACES:
            break
    sums = np.stack([np.bincount(cluster, axis) for axis in points.T], 1)
    centres = sums / np.bincount(cluster)[:, None]
    corners = centres[cluster.reshape(-1, 3)[kept]].astype(np.float32)
    return Mesh(
        corners, mesh.normals[kept], mesh.uv[kept], mesh.part[kept], mesh.colour, mesh.texture
    )
