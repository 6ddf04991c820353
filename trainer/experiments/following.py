"""The paper's evaluation of camera following: native clips' total-flow MSE, with baselines."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np
import torch

from camvig_core.metrics.flow import flow_errors
from camvig_core.models.codec.signal import DIRECTIONS
from camvig_core.models.model import CamViG

from ..run.folder import Run
from ..run.parallel import World
from ..stored import write_record
from .trials import SAMPLING, Subject, Trial, direction_of, load_trials


def report(model: CamViG, run: Run, videos: int, likelihood: bool) -> str:
    """Return the results as a table, and write them in full to flow-error.json."""
    trials = load_trials(run.data_folder, videos)
    subject = Subject(model.to(World.current().device), trials)
    cameras, sampling = subject.cameras, SAMPLING
    generator = torch.Generator().manual_seed(0)
    order = torch.rand(cameras.shape, generator=generator).argsort(1).to(cameras.device)
    conditions: dict[str, Iterable[np.ndarray]] = {
        "the model": subject.flows(cameras, sampling),
        "a still video": (np.zeros_like(trial.flow) for trial in trials),
        "no camera": subject.flows(None, sampling),
        "shuffled camera tokens": subject.flows(cameras.gather(1, order), sampling),
        "the true video": (trial.flow for trial in trials),
    }
    rows = {name: scores(flows, trials) for name, flows in conditions.items()}
    record: dict[str, Any] = {"videos": videos, "conditions": rows}
    lines = [
        f"{videos} videos{'':16}total-flow MSE  over the model  mean-flow MSE  right direction"
    ]
    for name, row in rows.items():
        ratio = row["total_flow_mse"] / max(rows["the model"]["total_flow_mse"], 1e-9)
        lines.append(
            f"{name:25}{row['total_flow_mse']:14.2f}{ratio:15.1f}x"
            f"{row['mean_flow_mse']:15.2f}{row['right_direction']:17.0%}"
        )
    if likelihood:
        record["right_by_likelihood"] = share = right_by_likelihood(subject)
        lines.append(f"{share:.0%} of the true videos are likeliest under their own direction.")
    write_record(run.folder / "flow-error.json", record)
    return "\n".join([*lines, f"Chance is {1 / len(DIRECTIONS):.0%}."])


def scores(flows: Iterable[np.ndarray], trials: list[Trial]) -> dict[str, Any]:
    errors, right = [], []
    for flow, trial in zip(flows, trials, strict=True):
        errors.append(flow_errors(flow, trial.flow))
        right.append(direction_of(flow) == trial.direction)
    total, mean = np.mean(errors, 0).tolist()
    figures = {"total_flow_mse": total, "mean_flow_mse": mean, "right_direction": fmean(right)}
    for direction in DIRECTIONS[: len(trials)]:
        own = (hit for hit, t in zip(right, trials, strict=True) if t.direction == direction)
        figures[f"right_{direction}"] = fmean(own)
    return figures | {"each_total_flow_mse": [error for error, _ in errors]}


@torch.no_grad()
def right_by_likelihood(subject: Subject) -> float:
    """Return the share of true videos that are likeliest under their own direction, of seven."""
    model, right = subject.model, []
    for number, trial in enumerate(subject.trials):
        video = model.tokenizer.encode(trial.clip.frames.to(subject.device) / 255)[1:]
        video, losses = video.flatten(1)[None], {}
        for direction in DIRECTIONS:
            prompt = subject.prompt([number], model.codec.encode(*trial.camera(direction)))
            states = model.transformer(prompt, video)
            losses[direction] = float(model.transformer.head.loss(states, video).mean())
        right.append(min(losses, key=losses.__getitem__) == trial.direction)
    return fmean(right)
