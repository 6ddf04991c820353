"""Writes a TensorBoard log.

torch's SummaryWriter is not used, because it writes from a thread, where a full disk would print a
traceback and not stop the run.
"""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class Curves:
    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / f"events.out.tfevents.{time.time():.6f}"
        self._write(first_step, file_version="brain.Event:2")
        # Hides the points that a killed run logged after its last save.
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def add_points(self, step: int, group: str, figures: dict[str, float]) -> None:
        values = [Summary.Value(tag=f"{group}/{k}", simple_value=v) for k, v in figures.items()]
        self._write(step, summary=Summary(value=values))

    def add_gif(self, step: int, name: str, gif: bytes, height: int, width: int) -> None:
        image = Summary.Image(height=height, width=width, encoded_image_string=gif)
        self._write(step, summary=Summary(value=[Summary.Value(tag=name, image=image)]))

    def _write(self, step: int, **content: Any) -> None:
        event = Event(wall_time=time.time(), step=step, **content)
        with self._file.open("ab") as stream:
            RecordWriter(stream).write(event.SerializeToString())
