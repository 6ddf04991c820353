"""Ablates each input of the bundled transformer in turn, for the model card's table.

python benchmarks/ways.py PHOTOS
"""

import argparse
import copy
from pathlib import Path

import torch
from pictures import PAN, PAPERS_MOVES, move, photos_in, psnr, true_pan
from torch import Tensor

from camvig_core import CamViGPipeline, Sampling
from camvig_core.build.motion import motion_of
from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.clip import GRID, SIZE
from camvig_core.image.raster import pool
from camvig_core.io.photo import read_photo
from camvig_core.models.model import CamViG
from camvig_core.models.tokenizers.base import Anchor
from camvig_core.models.transformer.model import VideoTransformer

CENTRAL = Sampling(temperature=0)
LAYERS = {
    "camera: steering": "film",
    "photo: surroundings": "surroundings",
    "photo: features": "feature_embedding",
}


def shut(transformer: VideoTransformer, way: str) -> VideoTransformer:
    """Return a copy in which that input carries nothing. The copy is not trained again."""
    other = copy.deepcopy(transformer)
    if way in LAYERS:
        for name, weight in getattr(other, LAYERS[way]).named_parameters():
            weight *= name.endswith("bias")
    elif way == "photo: aligned":
        vars(other)["embed_photo"] = lambda _, spatial, positions: spatial[positions]
    return other


def motion_error(model: CamViG, anchor: Anchor) -> float:
    """Return the distance, in native pixels, from the flow that the photo's own depth implies."""
    assert anchor.depth is not None
    disparity, errors = anchor.depth.disparity, []
    for name in PAPERS_MOVES:
        path = move(name, 0.1, 17)
        tokens = model.generate(anchor, model.camera_tokens(path, 1), CENTRAL, 0)
        asked = camera_flow(pool(disparity, (GRID, GRID)), path.poses, focal_lengths(path.fov, 1))
        errors.append((model.tokenizer.cell_flow(tokens, anchor)[-1] - asked[-1]).norm(dim=2))
    return SIZE * float(torch.stack(errors).mean())


def revealed(model: CamViG, anchor: Anchor, truth: Tensor, new: Tensor) -> float:
    camera = model.camera_tokens(move("pan_right", PAN, 17), 1)
    last = model.tokenizer.decode(model.generate(anchor, camera, CENTRAL, 0), anchor).frames[-1]
    return psnr(last, pool(truth, (SIZE, SIZE)), pool(new.float(), (SIZE, SIZE)) > 0.5)


def moving(model: CamViG, anchor: Anchor) -> Tensor:
    camera = model.camera_tokens(move("still"), 1)
    tokens = model.generate(anchor, camera, Sampling(), 0, living=True)
    return motion_of(model.tokenizer.cell_flow(tokens, anchor)).any(2)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="every second JPEG in this folder is used")
    options = parser.parse_args()
    model = CamViGPipeline.from_pretrained(device="cpu").model
    whole, cases = model.transformer, []
    for file in photos_in(options.photos)[::2]:
        frames, _, new = true_pan(read_photo(file))
        cases.append((model.anchor(frames[0]), frames[-1], new))
    ways = [f"{kind}: {way}" for kind in ("camera", "photo") for way in getattr(whole.config, kind)]
    print(f"{'shut':22}{'motion error, px':>18}{'revealed, dB':>14}{'cells that live':>17}")
    for way in ("nothing", *ways):
        model.transformer = shut(whole, way)
        rows = [
            (
                motion_error(model, anchor),
                revealed(model, anchor, truth, new),
                float(moving(model, anchor).float().mean()),
            )
            for anchor, truth, new in cases
        ]
        error, fill, living = torch.tensor(rows).mean(0).tolist()
        print(f"{way:22}{error:18.2f}{fill:14.2f}{living:17.1%}")


if __name__ == "__main__":
    main()
