"""A contact sheet of a dataset, to see what a model is about to learn from."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from camvig_core.clip import SIZE, SPAN
from camvig_core.errors import CamViGError
from camvig_core.io.atomic import replacing

from .shards import Clip, ClipSet, ShardSet
from .stills import OF_A_STILL

MOST_ROWS = 256
FULL_COLOUR_FLOW = 0.2  # in picture fractions
_BLACK = np.zeros((1, 1, 3), np.uint8)


def write_sheet(folder: Path, file: Path, rows: int = 12) -> None:
    """Write a picture with one clip in each row, sampled evenly from the shards under `folder`.

    Left to right: the photo, four later frames, disparity (black if unknown) and the last flow.
    A still shows its segments and its subject in place of frames.
    """
    if not 1 <= rows <= MOST_ROWS:
        raise CamViGError(f"A sheet has 1 to {MOST_ROWS} rows, not {rows}.")
    if file.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise CamViGError(f"Cannot write {file}: name a .png, .jpg or .webp file.")
    folders = sorted({shard.parent for shard in folder.rglob("clips-*.safetensors")})
    folders = [each for each in folders if not each.name.startswith(".")]  # a killed run's drafts
    # Tokens, features and the inpainter's whole photos are kept in shards of the same names.
    sets = [clips for clips in map(ClipSet, folders) if len(clips)]
    sets = [clips for clips in sets if clips.has(0, "photo") and not clips.has(0, "size")]
    places = [(clips, index) for clips in sets for index in range(len(clips))]
    if not places:
        raise CamViGError(f"There are no clips under {folder}.")
    chosen = np.linspace(0, len(places) - 1, min(rows, len(places))).round().astype(int)
    sheet = np.vstack([_row(clips, index) for clips, index in (places[at] for at in chosen)])
    try:
        with replacing(file) as draft:
            Image.fromarray(sheet).save(draft)
    except OSError as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror or error}.") from None


def _row(clips: ClipSet, index: int) -> np.ndarray:
    tiles = (
        _of_still(ShardSet(clips.folder, OF_A_STILL), index)
        if clips.has(index, "things")
        else _of_clip(clips[index])
    )
    return np.hstack(
        [cv2.resize(tile, (SIZE, SIZE), interpolation=cv2.INTER_AREA) for tile in tiles]
    )


def _of_clip(clip: Clip) -> list[np.ndarray]:
    keys = clip.frames if len(clip.frames) == len(clip.flow) else clip.frames[::SPAN]
    depth = _BLACK if clip.nearness is None else _grey(clip.nearness.numpy())
    return [clip.photo.numpy(), *keys[1:].numpy(), depth, _coloured(clip.flow[-1].numpy())]


def _of_still(stills: ShardSet, index: int) -> list[np.ndarray]:
    maps = {
        name: stills.read(index, name).numpy() for name in OF_A_STILL if stills.has(index, name)
    }
    things = (maps["things"][..., None] * np.array([71, 133, 37])).astype(np.uint8)
    subject = maps["photo"] * maps["subject"][..., None] if "subject" in maps else _BLACK
    depth = _grey(maps["disparity"]) if "disparity" in maps else _BLACK
    return [maps["photo"], things, subject, _BLACK, _BLACK, depth, _BLACK]


def _grey(disparity: np.ndarray) -> np.ndarray:
    return np.dstack([(255 * disparity**2 / (1 + disparity**2)).astype(np.uint8)] * 3)


def _coloured(flow: np.ndarray) -> np.ndarray:
    """Draw a flow field. Hue is direction, and white is no motion."""
    length, degrees = cv2.cartToPolar(flow[..., 0], flow[..., 1], angleInDegrees=True)
    hsv = np.dstack([degrees, np.sqrt(length / FULL_COLOUR_FLOW).clip(0, 1), np.ones_like(length)])
    return (255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).astype(np.uint8)
