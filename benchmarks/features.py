"""Every feature through the command, Python and the nodes, as a table. Use an idle machine.

python benchmarks/features.py [--quick] [--photo FILE] [WORD ...]

Words choose the rows whose names hold them. A cell has a dash where there is no such route, and
a question mark where it failed, as a feature does in a checkout from before it was added.
"""

import argparse
import importlib.util
import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from timing import ASSETS, CHECKOUT, camvig, scratch_folder, seconds, unseen

import camvig_core
from camvig_core import CameraPath, CamViGPipeline, DepthMap, Finish, Look, Plan, Scene, Shot
from camvig_core.metrics.evaluate import evaluate
from camvig_core.video_file import write_video

FRAMES, FOLDER = 25, 3
INPUTS = {"small": ((512, 288), (512, 288)), "large": ((4480, 2520), (1920, 1080))}
"""The size of the photo, and that of the video."""
Work = Callable[[], object] | None


class Nodes:
    """The node pack, loaded as ComfyUI loads it. Its files go to the working folder."""

    def __init__(self) -> None:
        spec = importlib.util.spec_from_file_location("pack", CHECKOUT / "__init__.py")
        assert spec and spec.loader
        self.pack = sys.modules["pack"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.pack)
        numbers = count()
        self.pack.camvig_nodes.host.folder_paths = SimpleNamespace(
            get_output_directory=lambda: str(Path.cwd()),
            get_save_image_path=lambda _, root: (root, "node", next(numbers), "", ""),
        )
        self.model = self.run("Load").model

    def run(self, name: str, **given: Any) -> Any:
        """Run a node with its other widgets at their defaults, and return its outputs by name."""
        node = self.pack.NODE_CLASS_MAPPINGS[f"CamViG{name}"]
        widgets = node.INPUT_TYPES()["required"].items()
        defaults = {key: it[1].get("default", it[0][0]) for key, it in widgets if key not in given}
        returned = getattr(node(), node.FUNCTION)(**defaults, **given)
        if isinstance(returned, tuple):  # as older checkouts answer
            returned = {"ui": {}, "result": returned}
        outputs = zip(getattr(node, "RETURN_NAMES", ()), returned.get("result", ()), strict=False)
        return SimpleNamespace(ui=returned["ui"], **dict(outputs))

    def ask(self, route: str, **request: Any) -> None:
        """Ask as the viewport does."""
        routes = self.pack.camvig_nodes.viewport.routes.ROUTES
        if error := routes[f"/camvig/{route}"](json.dumps(request).encode()).get("error"):
            raise RuntimeError(error)


@dataclass(frozen=True)
class Routes:
    command: str | None
    python: Work
    nodes: Work


def batched(picture: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(picture))[None] / 255


def written(shot: Shot, file: str = "out.mp4") -> None:
    write_video(file, (frame.picture for frame in shot))


def features(
    pipeline: CamViGPipeline, nodes: Nodes, photo: Image.Image, size: tuple[int, int]
) -> dict[str, Routes]:
    """Write the inputs to the working folder, and return each feature's three routes."""
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).ellipse([side * at for at in (0.3, 0.7) for side in photo.size], 255)
    depth, cutout = Image.linear_gradient("L").resize(photo.size), photo.copy()
    depth.paste(230, mask)
    cutout.putalpha(mask)
    title, mask = cutout.resize(size), mask.resize(size)
    Path("photos").mkdir()
    for name in "photo", *(f"photos/{number}" for number in range(FOLDER)):
        unseen(photo).save(f"{name}.jpg", quality=95)
    for name, picture in dict(mask=mask, depth=depth, cutout=cutout, title=title).items():
        picture.save(f"{name}.png", compress_level=1)

    run, finish = nodes.run, partial(Finish, size)
    orbit, pan = (CameraPath.move(*it, FRAMES) for it in (("orbit_left", 6), ("pan_left", 50)))
    scene = pipeline.scene(photo)
    scene.save("scene.safetensors")
    written(scene.shoot(orbit, finish()), "video.mp4")
    frames = scene.render(orbit, finish()).frames
    wired = run("BuildScene", model=nodes.model, photo=batched(photo)).scene[0]
    sides = {"width": size[0], "height": size[1]}
    video = f"--frames {FRAMES} --size {size[0]}x{size[1]} -q -o out.mp4"
    move = "--move orbit_left --amount 6"
    new, saved = f"generate photo.jpg {video}", f"generate scene.safetensors {video} {move}"

    def shoot(path: CameraPath, source: Image.Image = photo, **settings: Any) -> None:
        file = "out.mov" if settings.get("alpha") else "out.mp4"
        written(pipeline.shoot(unseen(source), path, finish=finish(**settings)), file)

    def draw(**settings: Any) -> None:
        written(scene.shoot(orbit, finish(**settings)))

    def preset() -> None:
        plan, fresh = Plan("orbit", frames=FRAMES), unseen(photo)
        written(pipeline.shoot(fresh, plan.path_for(pipeline.survey(fresh)), finish=finish()))

    def path(move: str = "orbit_left", amount: float = 6) -> Any:
        return run("CameraPath", move=move, amount=amount, frames=FRAMES).path

    def generate(path: Any, photos: int = 1, **inputs: Any) -> None:
        batch = torch.cat([batched(unseen(photo)) for _ in range(photos)])
        run("Generate", model=nodes.model, photo=batch, path=path, **sides, **inputs)

    def render(**inputs: Any) -> None:
        run("RenderScene", scene=wired, path=path(), **sides, **inputs)

    def framed() -> None:
        inputs = {"model": nodes.model, "photo": batched(unseen(photo))}
        fitted = run("Framing", preset="orbit", duration=FRAMES / 24, **inputs).path[0]
        run("Generate", path=fitted, **sides, **inputs)

    def build() -> Any:
        return run("BuildScene", model=nodes.model, photo=batched(unseen(photo)))

    def viewport() -> None:
        nodes.ask("meshes", scene=build().ui["camvig_scene"][0], home=0)

    def look(flags: str, ours: Look, node: str, **inputs: Any) -> Routes:
        return Routes(
            f"{saved} {flags}",
            lambda: draw(look=ours),
            lambda: render(look=run(node, **inputs).look),
        )

    def export(suffix: str) -> Routes:
        formats = nodes.pack.NODE_CLASS_MAPPINGS["CamViGExportScene"].INPUT_TYPES()["required"]
        chosen = next(each for each in formats["format"][0] if suffix in each)
        return Routes(
            f"scene scene.safetensors -o out.{suffix}",
            lambda: scene.export(f"out.{suffix}"),
            lambda: run("ExportScene", scene=wired, format=chosen),
        )

    region, lettering = batched(mask), batched(title)
    return {
        "A move": Routes(f"{new} {move}", lambda: shoot(orbit), lambda: generate(path())),
        "A preset": Routes(f"{new} --preset orbit", preset, framed),
        "A long move, a 50° pan": Routes(
            f"{new} --move pan_left --amount 50",
            lambda: shoot(pan),
            lambda: generate(path("pan_left", 50)),
        ),
        "A living photo": Routes(
            new,
            lambda: shoot(CameraPath.move("still", frames=FRAMES), scene_motion=1),
            lambda: generate(path("still", 0), scene_motion=1),
        ),
        "A depth map": Routes(
            f"{new} {move} --depth depth.png",
            lambda: shoot(orbit, depth=DepthMap(batched(depth)[0])),
            lambda: generate(path(), depth=batched(depth.convert("RGB"))),
        ),
        "Transparency": Routes(
            f"generate cutout.png {video.replace('.mp4', '.mov')} {move} --alpha",
            lambda: shoot(orbit, cutout, alpha=True),
            lambda: generate(path(), transparency=1 - batched(cutout.getchannel("A"))),
        ),
        f"A folder or batch of {FOLDER} photos": Routes(
            f"generate photos {video.replace('out.mp4', 'clips/')} {move}",
            None,
            lambda: generate(path(), FOLDER),
        ),
        "A scene, built and saved": Routes(
            "scene photo.jpg -o out.safetensors",
            lambda: pipeline.scene(unseen(photo)).save("out.safetensors"),
            lambda: run("SaveScene", scene=build().scene[0]),
        ),
        "The viewport's first scene": Routes(None, None, viewport),
        "From a scene: a move": Routes(
            saved, lambda: written(Scene.load("scene.safetensors").shoot(orbit, finish())), render
        ),
        "From a scene: depth of field": look("--blur 1.5", Look(1.5), "Focus", blur=1.5),
        "From a scene: motion blur": look("--shutter 180", Look(shutter=180), "MotionBlur"),
        "From a scene: an overlay": look(
            "--overlay title.png",
            Look(overlay=title),
            "Overlay",
            overlay=lettering[..., :3],
            transparency=1 - lettering[..., 3],
        ),
        "From a scene: stereo": look("--stereo", Look(stereo=1), "Stereo"),
        "From a scene: depth frames": Routes(
            f"{saved} --depth-video depth.mp4",
            lambda: draw(depth_frames=True),
            lambda: render(draw_depth=True),
        ),
        "From a scene: a motion region": Routes(
            f"{saved} --motion-region mask.png down",
            lambda: draw(motion_regions=[camvig_core.MotionRegion(region[0], "down")]),
            lambda: render(motion_regions=run("MotionRegion", mask=region).motion_regions),
        ),
        "From a scene: plates": Routes(
            "scene scene.safetensors --plates plates",
            lambda: scene.plates,
            lambda: run("Plates", scene=wired),
        ),
        "From a scene: a mesh": export("glb"),
        "From a scene: splats": export("ply"),
        "FlowEval": Routes(
            f"eval video.mp4 {move}",
            lambda: evaluate(frames, orbit),
            lambda: run("FlowEval", frames=frames, path=path()),
        ),
    }


def cell(work: Work) -> str:
    try:
        return f"{seconds(work):.1f}" if work else "-"
    except Exception as error:  # an older checkout may fail in any way
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return "?"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--quick", action="store_true", help="the small input alone")
    parser.add_argument("--photo", type=Path, default=ASSETS / "coast.jpg")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    pipeline, nodes = CamViGPipeline.from_pretrained(), Nodes()
    source = ImageOps.exif_transpose(Image.open(options.photo)).convert("RGB")
    print(f"{pipeline.device}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for photo_size, size in [INPUTS["small"]] if options.quick else INPUTS.values():
        work = "{}x{} photo to {} frames of {}x{}".format(*photo_size, FRAMES, *size)
        print(f"\n| Seconds, from a {work} | Command | Python | Nodes |\n|---|---|---|---|")
        with scratch_folder():
            rows = features(pipeline, nodes, ImageOps.fit(source, photo_size), size)
            camvig("scene photo.jpg -o warm.safetensors")  # it writes the bytecode
            for name, routes in rows.items():
                if any(word.lower() in name.lower() for word in options.words):
                    command = partial(camvig, routes.command) if routes.command else None
                    cells = map(cell, (command, routes.python, routes.nodes))
                    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
