"""Encodes a key view as binary glTF, with an unlit mesh for each layer and the cameras."""

import io
import json
import math
import struct
from collections import defaultdict
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...camera.formats.records import FLIP_Y_AND_Z
from ...camera.limits import check_range
from ...camera.path import CameraPath
from ...camera.poses import fov_across
from ...image.raster import dilate, resize
from ...render.layers import MOST_DISPARITY, KeyView
from .mesh import MATTE, SOLID, Mesh
from .surfaces import FARTHEST, VERSION, Surface, surfaces_of

PHOTO_SIDE = 1600
_UNLIT, _POINTER = "KHR_materials_unlit", "KHR_animation_pointer"
# OpenGL's numbers, which glTF uses.
_KINDS = {"uint16": 5123, "uint32": 5125, "float32": 5126}
_VERTICES, _INDICES, _LINEAR, _MIPMAPPED, _CLAMPED = 34962, 34963, 9729, 9987, 33071


def as_glb(photo: Tensor, view: KeyView, path: CameraPath | None, fps: float) -> bytes:
    """Return the file. Y is up, and the photo's camera looks from the origin along -z."""
    file, aspect = _Document(), photo.shape[1] / photo.shape[0]
    *torn, background = surfaces_of(photo, view, PHOTO_SIDE)
    named = [*zip(("front", "middle"), torn, strict=False), ("background", background)]
    for name, surface in reversed(named):
        mesh = Mesh.of(surface)
        # Solid and soft triangles are separate, since viewers sort only solid ones by depth.
        kinds = [kind for kind in (SOLID, MATTE) if (mesh.kinds == kind).any()]
        if parts := [_primitive(file, surface, mesh, kind) for kind in kinds]:
            file.add("nodes", name=name, mesh=file.add("meshes", name=name, primitives=parts))
    _add_camera(file, "photo", view.fov, aspect)
    if path is not None:
        _add_animated_camera(file, path, aspect, fps)
    file.add("samplers", magFilter=_LINEAR, minFilter=_MIPMAPPED, wrapS=_CLAMPED, wrapT=_CLAMPED)
    file.add("scenes", nodes=list(range(len(file.lists["nodes"]))))
    return file.packed()


class _Document:
    def __init__(self) -> None:
        self.lists: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.buffer, self.extensions = bytearray(), [_UNLIT]

    def add(self, kind: str, **fields: Any) -> int:
        self.lists[kind].append(fields)
        return len(self.lists[kind]) - 1

    def stored(self, data: bytes, **fields: Any) -> int:
        start = len(self.buffer)
        self.buffer += data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **fields)

    def array(self, values: np.ndarray, **fields: Any) -> int:
        """Store (n,) scalars or (n, k) vectors, and return their accessor."""
        return self.add(
            "accessors",
            bufferView=self.stored(values.tobytes(), **fields),
            componentType=_KINDS[values.dtype.name],
            count=len(values),
            type="SCALAR" if values.ndim == 1 else f"VEC{values.shape[1]}",
            min=np.atleast_1d(values.min(0)).tolist(),
            max=np.atleast_1d(values.max(0)).tolist(),
        )

    def packed(self) -> bytes:
        self.add("buffers", byteLength=len(self.buffer))
        asset = {"version": "2.0", "generator": "CamViG", "extras": {"camvig": VERSION}}
        head = {"asset": asset, "scene": 0, "extensionsUsed": self.extensions, **self.lists}
        text = json.dumps(head).encode()
        chunks = (b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", self.buffer)
        body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
        return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def _add_camera(file: _Document, name: str, fov: float, aspect: float) -> tuple[int, int]:
    """Add a camera at the origin, and return the indices of its node and of its lens."""
    lens = {
        "aspectRatio": aspect,
        "yfov": math.radians(fov_across(fov, 1 / aspect)),
        "znear": 0.2 / MOST_DISPARITY,
        "zfar": 4 * FARTHEST,
    }
    camera = file.add("cameras", type="perspective", perspective=lens)
    return file.add("nodes", name=name, camera=camera), camera


def _add_animated_camera(file: _Document, path: CameraPath, aspect: float, fps: float) -> None:
    """Add a camera with a key for each frame. glTF has no lens shift, so it turns instead."""
    check_range("The frame rate", fps, 0.01, 1000, "fps")
    aspect, (poses, fov) = path.aspect or aspect, path.fitted().unshifted().arrays()
    node, camera = _add_camera(file, "path", fov[0], aspect)
    poses = FLIP_Y_AND_Z @ poses @ FLIP_Y_AND_Z
    tracks = [
        ({"node": node, "path": "translation"}, poses[:, :3, 3]),
        ({"node": node, "path": "rotation"}, Rotation.from_matrix(poses[:, :3, :3]).as_quat()),
    ]
    if np.ptp(fov):  # only an extension can animate the lens
        file.extensions.append(_POINTER)
        pointer = {_POINTER: {"pointer": f"/cameras/{camera}/perspective/yfov"}}
        zoom = np.radians(fov_across(fov, 1 / aspect))
        tracks.append(({"path": "pointer", "extensions": pointer}, zoom))
    times = file.array((np.arange(len(path)) / fps).astype("<f4"))
    file.add(
        "animations",
        name="path",
        channels=[{"sampler": index, "target": target} for index, (target, _) in enumerate(tracks)],
        samplers=[{"input": times, "output": file.array(x.astype("<f4"))} for _, x in tracks],
    )


def _primitive(file: _Document, surface: Surface, mesh: Mesh, kind: int) -> dict[str, Any]:
    used, indices = np.unique(mesh.triangles[mesh.kinds == kind].ravel(), return_inverse=True)
    picture, media_type = _picture(surface, mesh, kind)
    image = file.add("images", bufferView=file.stored(picture), mimeType=media_type)
    texture = {"index": file.add("textures", source=image, sampler=0)}
    return {
        "attributes": {
            "POSITION": file.array(
                (mesh.points[used] * (1, -1, -1)).astype("<f4"), target=_VERTICES
            ),
            "TEXCOORD_0": file.array(mesh.places[used].astype("<f4"), target=_VERTICES),
        },
        "indices": file.array(
            indices.astype("<u2" if len(used) < 2**16 else "<u4"), target=_INDICES
        ),
        "material": file.add(
            "materials",
            pbrMetallicRoughness={"baseColorTexture": texture, "metallicFactor": 0},
            alphaMode="BLEND" if kind == MATTE else "OPAQUE",
            doubleSided=True,
            extensions={_UNLIT: {}},
        ),
    }


def _picture(surface: Surface, mesh: Mesh, kind: int) -> tuple[bytes, str]:
    """Encode the texture for one kind of triangle. It is blank elsewhere, which keeps it small."""
    # Mipmaps reach past a triangle, and JPEG rings at the blank's border.
    near = dilate(mesh.cells == kind, 3 if kind == MATTE else 8).byte() * 255
    wanted = resize(near, surface.alpha.shape).numpy()[..., None] > 0
    stream = io.BytesIO()
    if kind == MATTE:
        Image.fromarray(np.dstack([surface.colour, surface.alpha]) * wanted).save(stream, "PNG")
        return stream.getvalue(), "image/png"
    Image.fromarray(surface.colour * wanted).save(stream, "JPEG", quality=92, subsampling=0)
    return stream.getvalue(), "image/jpeg"
