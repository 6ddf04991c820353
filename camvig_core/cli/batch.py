"""`camvig generate FOLDER`: a clip for each photo, and a reel of them all."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import torch
from tqdm import tqdm

from ..camera.limits import check_range
from ..errors import CamViGError, collecting_warnings
from ..io.atomic import replacing
from ..io.outputs import writing
from ..io.photo import reading
from ..memory import release_freed_memory
from ..threads import together
from ..video_file import check_output, write_video
from ..video_reading import MAX_READ_FRAMES, VideoFile
from .files import check_distinct, inputs_of
from .job import EXTRA_VIDEOS, Job, Take
from .messages import complain, refusing_when_out_of_memory, say
from .model_options import pipeline_from
from .photo_folder import CLIP_SUFFIX, clips_of, locked, photos_in
from .reel import Reel
from .source import Source
from .stamps import origin, settings_digest, stamp, stamped_origin
from .video_options import full_size

if TYPE_CHECKING:
    from .. import CamViGPipeline

LONGEST_DISSOLVE = 60.0
ONE_PHOTO_OPTIONS = (
    "depth",
    "subject_mask",
    "motion_mask",
    "motion_regions",
    "save_path",
    "alpha",
    *EXTRA_VIDEOS,
)
_NOT_IN_A_CLIP = ("output", "quiet", "device", "dino_folder", "reel", "dissolve")


def run_batch(options: argparse.Namespace) -> None:
    clips = clips_of(photos_in(options.photo), Path(options.output))
    options.size = full_size(options.size)  # or one small photo could set the reel's size
    with collecting_warnings() as common_warnings:
        _check(options, clips)
    for message in common_warnings:
        complain(message)
    batch = _Batch(options, clips, common_warnings)
    with locked(Path(options.output)):
        if due := batch.due():
            batch.make(due)
        made = [clip for photo, clip in clips.items() if photo not in batch.failed]
        if options.reel and made:
            _join(options, made)
    if batch.failed:
        names = ", ".join(photo.name for photo in clips if photo in batch.failed)
        raise CamViGError(f"{len(batch.failed)} of {len(clips)} photos gave no clip: {names}.")


@dataclass
class _Batch:
    options: argparse.Namespace
    clips: dict[Path, Path]
    """The clip of each photo."""
    common_warnings: list[str]
    """Warnings about the options, which are not repeated for each photo."""
    failed: set[Path] = field(default_factory=set)
    stopped: Event = field(default_factory=Event)

    def due(self) -> dict[Path, bytes]:
        """Return the photos whose clips are missing or out of date, with their new origins."""
        settings, due = settings_digest(self.options, _NOT_IN_A_CLIP), {}
        for photo, clip in self.clips.items():
            with self._reporting(photo):
                with reading("photo", photo):
                    made_from = origin(photo, settings)
                if _our_origin(clip) == made_from:
                    say(self.options, f"Kept {clip}: it is finished.")
                else:
                    due[photo] = made_from
        return due

    def make(self, due: dict[Path, bytes]) -> None:
        """Write each clip while the next photo's scene is built."""
        pipeline, jobs = pipeline_from(self.options), map(self._read, due)

        def prepare_and_read(photo: Path, job: Job | None) -> tuple[Take | None, Job | None]:
            return self._prepare(pipeline, photo, job), next(jobs, None)

        with tqdm(total=len(due), unit="photo", leave=False, disable=self.options.quiet) as bar:
            take, job = prepare_and_read(next(iter(due)), next(jobs))
            for photo, following in zip_longest(due, list(due)[1:]):
                release_freed_memory()
                write = partial(self._write, photo, take, due[photo])
                prepare = partial(prepare_and_read, following, job)
                if following is None:
                    write()
                elif pipeline.device.type == "mps":  # only one thread at a time may use it
                    _, (take, job) = write(), prepare()
                else:
                    # Beside the writing, this would have half the cores for long after that ends.
                    if job and pipeline.device.type == "cpu":
                        with self._reporting(following):
                            pipeline.run_depth_networks(job.source.photo)
                    _, (take, job) = together(write, prepare, self.stopped.set)
                bar.update()

    def _read(self, photo: Path) -> Job | None:
        with self._reporting(photo):
            return Job.of(self.options, Source.read(photo, self.options), self.clips[photo])
        return None

    def _prepare(self, pipeline: CamViGPipeline, photo: Path, job: Job | None) -> Take | None:
        """Build the photo's scene, or report why that cannot be done."""
        if job and photo not in self.failed:
            with self._reporting(photo):
                return job.prepare(lambda: pipeline, self._check_stopped)
        return None

    def _check_stopped(self, *_: int) -> None:
        if self.stopped.is_set():
            raise KeyboardInterrupt

    def _write(self, photo: Path, take: Take | None, made_from: bytes) -> None:
        if take is None:
            return
        clip = self.clips[photo]
        with self._reporting(photo):
            with replacing(clip) as draft:
                try:
                    summary = take.write(draft)
                except CamViGError as error:  # the user knows the clip, and not its draft
                    cause = error.cause.replace(str(draft), str(clip))
                    raise CamViGError(cause, *error.remedies) from None
                stamp(draft, made_from)
                replaces = _our_origin(clip) is not None  # checked again: a run can take hours
            note = ", in place of one from other settings or another photo" if replaces else ""
            say(self.options, f"Wrote {clip}: {summary}{note}.")

    @contextmanager
    def _reporting(self, photo: Path) -> Iterator[None]:
        """Print the block's warnings and refusal under the photo's name, and let the run go on."""
        with collecting_warnings() as messages:
            try:
                with refusing_when_out_of_memory(), writing(self.clips[photo]):
                    yield
            except CamViGError as error:
                messages.append(error.worded(self.options.flags))
                self.failed.add(photo)
        for message in messages:
            if message not in self.common_warnings:
                complain(f"{photo.name}: {message}")


def _check(options: argparse.Namespace, clips: dict[Path, Path]) -> None:
    """Refuse once, before any work, whatever would be wrong for every photo."""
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
    job = Job.of(options, stand_in, folder / f"any{CLIP_SUFFIX}")
    check_distinct([*inputs_of(options), *clips], [*clips.values(), options.reel])
    if options.reel is not None:
        check_range("--dissolve", options.dissolve, 0, LONGEST_DISSOLVE)
        check_output(options.reel, stand_in.size, options.fps)
        if (frames := len(job.camera.draft)) > MAX_READ_FRAMES:
            raise CamViGError(
                f"A reel joins clips of at most {MAX_READ_FRAMES} frames, not {frames}.",
                "make the clips shorter",
                "leave {reel} out",
            )
    elif "dissolve" in options.given:
        raise CamViGError("--dissolve goes with --reel.")


def _our_origin(clip: Path) -> bytes | None:
    """Return what a clip was made from, or None if it does not exist. Refuse another's file."""
    earlier = stamped_origin(clip)
    if earlier is None and clip.exists():
        raise CamViGError(
            f"{clip} is in the way: it is not a clip that a folder gave, or has been edited since. "
            "Move it, or name another folder."
        )
    return earlier


def _join(options: argparse.Namespace, clips: list[Path]) -> None:
    reel = Reel([VideoFile(clip) for clip in clips], round(options.dissolve * options.fps))
    with tqdm(reel, unit="frame", leave=False, disable=options.quiet) as frames:
        write_video(options.reel, frames, options.fps)
    say(options, f"Wrote {options.reel}: {len(reel)} frames of {reel.shape[1]}x{reel.shape[0]}.")
