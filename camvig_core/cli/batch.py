"""`camvig generate FOLDER`: a clip for each photo, and a reel of them all."""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

import torch
from tqdm import tqdm

from ..camera.limits import check_range
from ..errors import CamViGError
from ..io.atomic import replacing
from ..io.photo import reading
from ..io.reel import Reel
from ..pipeline import CamViGPipeline
from ..video_file import check_output, write_video
from ..video_reading import VideoFile
from .files import check_distinct, inputs_of, pictures_in, writing
from .job import EXTRA_VIDEOS, Job
from .messages import complain, refusing_when_out_of_memory, say
from .model_options import pipeline_from
from .source import Source
from .stamps import origin, settings_digest, stamp, stamped_origin

CLIP_SUFFIX = ".mp4"
LONGEST_DISSOLVE = 60.0
ONE_PHOTO_OPTIONS = ("depth", "subject_mask", "motion_mask", "save_path", "alpha", *EXTRA_VIDEOS)
_NOT_IN_A_CLIP = ("output", "quiet", "device", "dino_folder", "reel", "dissolve")


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a folder of photos").add_argument
    add("--reel", metavar="FILE", help="also join the clips into one video")
    add("--dissolve", type=float, default=0.5, metavar="SECONDS", help="default: %(default)g")


def refuse_batch_options(options: argparse.Namespace) -> None:
    if given := options.given & {"reel", "dissolve"}:
        flag = options.flags[max(given)]
        raise CamViGError(f"{flag} goes with a folder of photos, and {options.photo} is not one.")


def run_batch(options: argparse.Namespace) -> None:
    clips = _clips_of(pictures_in(options.photo), Path(options.output))
    options.size = options.size.for_any_photo()  # or one small photo could set the reel's size
    _check(options, clips)
    settings, due, failed = settings_digest(options, _NOT_IN_A_CLIP), {}, []

    @contextmanager
    def carrying_on(photo: Path) -> Iterator[None]:
        try:
            with refusing_when_out_of_memory(), writing(clips[photo]):
                yield
        except CamViGError as error:
            complain(f"{photo.name}: {error.worded(options.flags)}")
            failed.append(photo)

    for photo, clip in clips.items():
        with carrying_on(photo):
            with reading("photo", photo):
                made_from = origin(photo, settings)
            if _our_origin(clip) == made_from:
                say(options, f"Kept {clip}: it is finished.")
            else:
                due[photo] = made_from
    if due:
        pipeline = pipeline_from(options)
        with tqdm(due, unit="photo", leave=False, disable=options.quiet) as photos:
            for photo in photos:
                with carrying_on(photo):
                    _make(options, photo, clips[photo], due[photo], pipeline)
    if options.reel and (made := [clip for photo, clip in clips.items() if photo not in failed]):
        _join(options, made)
    if failed:
        names = ", ".join(photo.name for photo in failed)
        raise CamViGError(f"{len(failed)} of {len(clips)} photos gave no clip: {names}.")


def _clips_of(photos: list[Path], folder: Path) -> dict[Path, Path]:
    """Photos that share a stem keep their endings. Some file systems ignore case."""
    stems, taken = Counter(photo.stem.casefold() for photo in photos), set()
    clips = {}
    for photo in photos:
        stem = photo.stem if stems[photo.stem.casefold()] == 1 else photo.name
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(each for each in names if each.casefold() not in taken)
        taken.add(name.casefold())
        clips[photo] = folder / f"{name}{CLIP_SUFFIX}"
    return clips


def _check(options: argparse.Namespace, clips: dict[Path, Path]) -> None:
    """What is wrong whatever the photo is refused once, and not for each."""
    if not clips:
        raise CamViGError(f"The folder {options.photo} holds no photos.")
    if given := options.given & {*ONE_PHOTO_OPTIONS}:
        raise CamViGError(f"{options.flags[min(given)]} goes with one photo, not a folder.")
    folder = Path(options.output)
    like_a_file = folder.suffix[1:2].isalpha() and not options.output.endswith(("/", "\\"))
    if like_a_file and not folder.is_dir():
        raise CamViGError(
            f"A folder of photos gives a folder of clips, and {options.output!r} is not one.",
            "end its name with /",
            "join them in one video with {reel}",
        )
    stand_in = Source(torch.zeros(()).expand(1000, 1000, 3))
    Job.of(options, stand_in, folder / f"any{CLIP_SUFFIX}")
    if options.reel is not None:
        check_range("--dissolve", options.dissolve, 0, LONGEST_DISSOLVE)
        check_output(options.reel, stand_in.size, options.fps)
        check_distinct([*inputs_of(options), *clips, *clips.values()], [options.reel])
    elif "dissolve" in options.given:
        raise CamViGError("--dissolve goes with --reel.")


def _our_origin(clip: Path) -> bytes | None:
    """None if there is no such file. Refuses one that is not ours."""
    earlier = stamped_origin(clip)
    if earlier is None and clip.exists():
        raise CamViGError(
            f"{clip} is in the way: it is not a clip that a folder gave, or has been edited since. "
            "Move it, or name another folder."
        )
    return earlier


def _make(
    options: argparse.Namespace, photo: Path, clip: Path, made_from: bytes, pipeline: CamViGPipeline
) -> None:
    source = Source.read(photo, options)
    with replacing(clip) as draft:
        summary = Job.of(options, source, draft).run(lambda: pipeline)
        stamp(draft, made_from)
        replaces = _our_origin(clip) is not None  # again, since a folder can take hours
    note = ", in place of one from other settings or another photo" if replaces else ""
    say(options, f"Wrote {clip}: {summary}{note}.")


def _join(options: argparse.Namespace, clips: list[Path]) -> None:
    reel = Reel([VideoFile(clip) for clip in clips], round(options.dissolve * options.fps))
    with tqdm(reel, unit="frame", leave=False, disable=options.quiet) as frames:
        write_video(options.reel, frames, options.fps)
    say(options, f"Wrote {options.reel}: {len(reel)} frames of {reel.shape[1]}x{reel.shape[0]}.")
