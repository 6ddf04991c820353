"""`camvig scene`: build a scene, save or export it, and take its plates out and back."""

import argparse

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..io.outputs import check_writable
from ..scene.export import SUFFIXES
from ..scene.scene import Scene
from ..scene.storage import holds_scene
from .camera_options import check_needs, check_rotation_order
from .depth_options import shaping_from
from .files import check_distinct, inputs_of
from .framing_options import FRAMED_SOURCES, TIMED, camera_from
from .messages import say
from .model_options import check_device, pipeline_from, sampling_from
from .plate_files import check_plate_folder, read_plates, write_plates
from .source import SCENE_SUFFIX, Source, is_scene, refuse_with_scene

_ENDINGS = ", ".join((SCENE_SUFFIX, *SUFFIXES))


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
    check_device(options.device)
    check_needs(options, {"repainted": ("output",), "fps": TIMED})
    if output is None and options.plates is None:
        raise CamViGError("Say what to write: -o FILE, or --plates DIR.")
    if saved:
        refuse_with_scene(options, *FRAMED_SOURCES, "aim", "centred", "duration", "alpha")
        check_needs(options)
        check_rotation_order(options)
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
    check_distinct(filter(None, [*inputs_of(options), options.plates]), [output])
    if options.plates:
        check_plate_folder(options.plates)


def _built(options: argparse.Namespace, source: Source) -> Scene:
    camera, sampling = camera_from(options, source), sampling_from(options)
    finish = shaping_from(options, source)
    pipeline = pipeline_from(options)
    path = None if camera is None else camera.fit(lambda: pipeline.survey(source.photo, finish))[0]
    if path is None and source.fov:
        path = CameraPath.move("still", fov=source.fov)  # a scene takes its lens from its path
    if path is not None and (note := source.lens_note(options, path)):
        say(options, f"Building the scene {note}.")
    return pipeline.scene(source.photo, path, options.seed, sampling, finish)
