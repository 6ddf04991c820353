"""`camvig scene`: build a scene, save or export it, and take its plates out and back."""

import argparse
from pathlib import Path

from ..errors import CamViGError
from ..scene.export import SUFFIXES
from ..scene.scene import Scene
from ..scene.storage import holds_scene
from ..video_file import DEFAULT_FPS
from .camera_options import add_camera_options, check_needs
from .depth_options import add_depth_options, shaping_from
from .files import check_distinct, check_writable, inputs_of
from .framing_options import FRAMED_SOURCES, TIMED, add_framing_options, camera_from
from .messages import say
from .model_options import add_model_options, pipeline_from, sampling_from
from .plate_files import check_plate_folder, read_plates, write_plates
from .source import SCENE_SUFFIX, Source, is_scene, refuse_with_scene

_ENDINGS = ", ".join((SCENE_SUFFIX, *SUFFIXES))


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("photo", type=Path, help="a photo, or a saved scene")
    add("-o", "--output", type=Path, metavar="FILE", help=_ENDINGS)
    add("--plates", type=Path, metavar="DIR", help="write its plates and their masks, to paint")
    add("--repainted", type=Path, metavar="DIR", help="put painted plates into a saved scene")
    add("--alpha", action="store_true", help="keep the photo's transparency")
    add("-q", "--quiet", action="store_true", help="print nothing but refusals")
    add_framing_options(parser, add_camera_options(parser, required=False))
    add = parser.add_argument_group("as in the video that it is for").add_argument
    add("--frames", type=int, metavar="N", help="the path's length before --last-frame and --shake")
    add("--fps", type=float, help=f"the rate for --shake or --duration (default: {DEFAULT_FPS:g})")
    add_depth_options(parser)
    add_model_options(parser)


def run(options: argparse.Namespace) -> None:
    _check(options)
    source = Source.read(options.photo, options)
    scene = source.scene or _built(options, source)
    if options.repainted:
        scene = scene.repainted(read_plates(options.repainted, scene.plates))
    if options.output:
        (scene.save if is_scene(options.output) else scene.export)(options.output)
        say(options, f"Wrote {options.output}.")
    if options.plates:
        write_plates(options.plates, plates := scene.plates)
        names = ", ".join(f"{plate.name}.png" for plate in plates)
        say(options, f"Wrote {names} to {options.plates}: paint where their masks are white.")


def _check(options: argparse.Namespace) -> None:
    output, saved = options.output, is_scene(options.photo)
    check_needs(options, {"repainted": ("output",), "fps": TIMED})
    if output is None and options.plates is None:
        raise CamViGError("Say what to write: -o FILE, or --plates DIR.")
    if saved:
        refuse_with_scene(options, *FRAMED_SOURCES, "aim", "centred", "duration", "alpha")
        check_needs(options)
    elif "guidance" in options.given and not options.given & {*FRAMED_SOURCES}:
        raise CamViGError("--guidance pushes towards a camera move, and none was given.")
    elif options.repainted or (options.plates and not (output and is_scene(output))):
        raise CamViGError(
            "Plates belong to one saved scene. Write both with `camvig scene PHOTO -o "
            "scene.safetensors --plates DIR`, and give --repainted with that scene."
        )
    if output:
        if not is_scene(output) and output.suffix.lower() not in SUFFIXES:
            raise CamViGError(f"Cannot write {output}: its ending must be one of {_ENDINGS}.")
        check_writable(output)
        if is_scene(output) and output.exists() and not holds_scene(output):
            raise CamViGError(f"{output} is not a scene, and may be a model: name another file.")
    check_distinct([*inputs_of(options), options.plates], [output])
    if options.plates:
        check_plate_folder(options.plates)


def _built(options: argparse.Namespace, source: Source) -> Scene:
    options.fps = DEFAULT_FPS if options.fps is None else options.fps
    camera, sampling = camera_from(options, source.aspect), sampling_from(options)
    finish = shaping_from(options, source)
    pipeline = pipeline_from(options)
    path = None if camera is None else camera.path(lambda: pipeline.survey(source.photo, finish))
    return pipeline.scene(source.photo, path, options.seed, sampling, finish)
