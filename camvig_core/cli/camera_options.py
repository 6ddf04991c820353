"""Turning the camera flags, which every subcommand shares, into a path."""

import argparse
from dataclasses import replace

from ..camera.formats.chan import axis_order
from ..camera.keyframes import from_keyframes
from ..camera.path import DEFAULT_FOV, DEFAULT_FRAMES, CameraPath, read_path
from ..camera.style import styled
from ..errors import CamViGError

SOURCES = ("move", "path", "keyframes")
# Each option, and those of which it needs one in order to have any effect.
FILE_NEEDS: dict[str, tuple[str, ...]] = dict.fromkeys(("strength", "no_fit", "camera"), ("path",))
_NEEDS = {
    **dict.fromkeys(("amount", "easing"), ("move",)),
    **FILE_NEEDS,
    **dict.fromkeys(("frames", "fov", "loop", "shake", "last_frame"), SOURCES),
}


def check_needs(options: argparse.Namespace, needs: dict[str, tuple[str, ...]] = _NEEDS) -> None:
    """Refuse an option that is given without any of those that it goes with."""
    for name, others in needs.items():
        if name in options.given and options.given.isdisjoint(others):
            wanted = " or ".join(options.flags[other] for other in others)
            raise CamViGError(f"{options.flags[name]} goes with {wanted}.")


def check_still(options: argparse.Namespace) -> None:
    for name in "amount", "easing":
        if options.move == "still" and getattr(options, name):
            raise CamViGError(f"--move still takes no {options.flags[name]}.")


def path_from(
    options: argparse.Namespace, aspect: float, photo_fov: float = DEFAULT_FOV
) -> CameraPath | None:
    """Return the path that the flags describe, or None if they give no move.

    `photo_fov` is the lens to use if neither `--fov` nor a camera file gives one.
    """
    check_needs(options)
    check_rotation_order(options)
    frames, fov = options.frames, photo_fov if options.fov is None else options.fov
    if options.move is not None:
        check_still(options)
        frames, easing = DEFAULT_FRAMES if frames is None else frames, options.easing or "linear"
        path = CameraPath.move(options.move, options.amount, frames, fov, easing)
    elif options.keyframes is not None:
        path = from_keyframes(options.keyframes, fov=fov)
        changed = options.fov not in (None, DEFAULT_FOV)
        if changed and path.fov.allclose(from_keyframes(options.keyframes).fov):
            raise CamViGError("--fov has no effect, because every keyframe sets its own fov.")
    elif options.path is not None:
        path = imported(options, aspect, photo_fov)
    else:
        return None
    path = path if frames is None else path.resampled(frames)
    path = styled(path, options.loop or "off", options.shake or 0, options.seed, options.fps)
    # The cut comes last, so that it counts the video's own frames, as the pipeline's refusals do.
    return path if options.last_frame is None else path.cut(options.last_frame)


def check_rotation_order(options: argparse.Namespace) -> None:
    if options.rotation_order is not None:
        if not options.path and not _saves_chan(options):
            saving = ", or with a --save-path that ends in .chan" * ("save_path" in options.flags)
            raise CamViGError(f"--rotation-order goes with --path{saving}.")
        axis_order(options.rotation_order)


def imported(options: argparse.Namespace, aspect: float, photo_fov: float) -> CameraPath:
    """Read the file that `--path` names, and apply the flags that go with it."""
    path, unused = read_path(
        options.path, photo_fov, aspect, options.rotation_order, options.camera
    )
    unused -= {"rotation_order"} if _saves_chan(options) else set()
    for name, kind in ("rotation_order", ".chan files"), ("camera", "ReCamMaster files and rigs"):
        if name in unused and name in options.given:
            flag = options.flags[name]
            raise CamViGError(f"{flag} is for {kind}, and {options.path} is not one.")
    if options.strength is not None and not path.poses[:, :3, 3].any():
        raise CamViGError(f"--strength multiplies travel, and {options.path} has none.")
    path = path if options.fov is None else path.with_fov(options.fov)
    path = replace(path, file_units=False) if options.no_fit else path
    return path if options.strength is None else path.fitted(options.strength)


def _saves_chan(options: argparse.Namespace) -> bool:
    return str(getattr(options, "save_path", "")).lower().endswith(".chan")
