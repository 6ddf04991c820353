import dataclasses
import json
import os
import pickle
import random
import re
from functools import partial

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.distributed.checkpoint import FileSystemReader, FileSystemWriter
from torch.overrides import TorchFunctionMode

from camvig_core import CamViGError
from camvig_trainer.run import loop, snapshots
from camvig_trainer.run.blocks import wrapped_blocks
from camvig_trainer.run.curves import Curves
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.run.parallel import Replica, World
from camvig_trainer.run.snapshots import Progress
from camvig_trainer.run.workers import CAN_FORK
from camvig_trainer.task import Task

SETTINGS = LoopSettings(steps=12, batch=8, learning_rate=0.02, warmup=2, validate_every=4)


class Regression(Task):
    def __init__(self, dropout=0.0, width=16):
        super().__init__()
        torch.manual_seed(0)
        self.blocks = nn.Sequential(nn.Linear(3, width), nn.Dropout(dropout), nn.Linear(width, 1))
        self.frozen = nn.Parameter(torch.ones(1), requires_grad=False)
        self.unused = nn.Parameter(torch.ones(2))
        self.register_buffer("passes", torch.zeros(()))

    def batch(self, examples):
        return {"x": torch.sin(torch.tensor(examples)[:, None] * torch.tensor([1.0, 2.3, 3.7]))}

    def forward(self, batch):
        self.passes += self.training
        guess = self.blocks(batch["x"])[:, 0] * self.frozen
        return {"loss": (guess - batch["x"].sum(1)).square().mean()}

    def validate(self):
        return {"error": self(self.batch(range(-32, 0)))["loss"].item()}

    def preview(self):
        return torch.rand(3, 8, 8, 3)


def trained(folder, task=None, **changes):
    task = task or Regression()
    train(task, dataclasses.replace(SETTINGS, **changes), folder)
    return task


def test_training_lowers_the_error_and_logs_curves_and_clips(tmp_path):
    assert trained(tmp_path).validate()["error"] < Regression().validate()["error"] / 5
    events = EventAccumulator(str(tmp_path / "curves")).Reload()
    assert [point.step for point in events.Scalars("held_out/error")] == [4, 8, 12]
    assert events.Scalars("train/memory_gb")[0].value > 0
    assert events.Images("sample")[0].encoded_image_string.startswith(b"GIF")


def test_a_resumed_log_hides_the_points_after_the_last_save(tmp_path):
    for steps, loss in (((1, 2, 3, 4), 9), ((3,), 1)):
        curves = Curves(tmp_path, steps[0])
        for step in steps:
            curves.add_points(step, "train", {"loss": loss})
    points = EventAccumulator(str(tmp_path)).Reload().Scalars("train/loss")
    assert [(point.step, point.value) for point in points] == [(1, 9), (2, 9), (3, 1)]


def test_a_log_that_fills_the_disk_says_so_at_once_and_stays_readable(tmp_path, full_disk):
    curves = Curves(tmp_path, 1)
    curves.add_points(1, "train", {"loss": 9})
    with full_disk(1000), pytest.raises(OSError):
        curves.add_gif(1, "sample", bytes(2000), 8, 8)
    Curves(tmp_path, 2).add_points(2, "train", {"loss": 1})
    points = EventAccumulator(str(tmp_path)).Reload().Scalars("train/loss")
    assert [point.value for point in points] == [9, 1]


def test_the_rate_rises_holds_and_falls():
    settings = LoopSettings(steps=8, learning_rate=1, warmup=2, cooldown=0.5)
    assert [settings.rate_at(n) for n in range(8)] == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize(("optimizer", "workers"), [("adamw", 0), ("muon", 1)])
def test_a_run_stopped_after_every_step_matches_an_unbroken_one(tmp_path, optimizer, workers):
    whole = trained(tmp_path / "whole", Regression(0.2), optimizer=optimizer, steps=5)
    settings = dataclasses.replace(SETTINGS, optimizer=optimizer, workers=workers, steps=5)
    for step in range(1, 6):
        task = Regression(0.2)
        assert train(task, settings, tmp_path / "broken", deadline=0).step == step
    torch.testing.assert_close(task.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.skipif(not CAN_FORK, reason="workers are forked")
def test_workers_build_every_batch_and_their_refusals_stay_one_line(tmp_path):
    class Watched(Regression):
        def batch(self, examples):
            if examples.start >= 96:
                raise CamViGError("A shard is damaged.")
            return super().batch(examples) | {"host_pid": torch.tensor(os.getpid())}

        def forward(self, batch):
            if self.training:
                builders.add(int(batch["host_pid"]))
            return super().forward(batch)

    builders = set()
    assert trained(tmp_path, Watched(), workers=2).validate() == trained(tmp_path / "a").validate()
    assert len(builders) == 2 and os.getpid() not in builders
    with pytest.raises(CamViGError, match=r"^A shard is damaged\.$"):
        trained(tmp_path, Watched(), workers=2, steps=13)


def test_losses_reach_the_host_only_to_be_logged(tmp_path):
    class Reads(TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.count += function.__name__ in ("item", "tolist", "__float__", "__bool__")
            return function(*args, **kwargs or {})

    def reads(steps):
        with Reads() as mode:
            trained(tmp_path / str(steps), steps=steps, validate_every=100)
        return mode.count

    assert reads(10 + 2 * loop.STEPS_PER_LOG) - reads(10) == 2


def test_a_resumed_muon_step_reads_nothing_from_the_device(tmp_path):
    # A meta tensor has no values, so any read of one raises.
    world, task = World(0, 1, torch.device("meta")), Regression().to("meta")
    optimizer = loop._optimizer(task, dataclasses.replace(SETTINGS, optimizer="muon"))
    state = snapshots.Snapshots(tmp_path, task, optimizer, world)._optimizer_state()
    Replica(task, world, False, False)({"x": torch.empty(8, 3, device="meta")})["loss"].backward()
    optimizer.step()
    assert state["step/blocks.0.weight"] == 1


def test_blocks_are_compiled_for_training_alone_and_tf32_ends_with_the_step(tmp_path, monkeypatch):
    def compiled(forward, **_):
        def counted(x):
            calls.append(torch.backends.cuda.matmul.allow_tf32)
            return forward(x)

        return counted

    calls = []
    monkeypatch.setattr(torch, "compile", compiled)
    trained(tmp_path, compile=True).validate()
    assert calls == [True] * 2 * SETTINGS.steps and not torch.backends.cuda.matmul.allow_tf32


def test_each_shape_of_a_block_gets_one_static_graph(monkeypatch):
    def backend(graph, inputs):
        shapes.append([getattr(each, "shape", "dynamic") for each in inputs])
        return graph

    shapes, block = [], nn.Sequential(nn.Tanh())
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    with wrapped_blocks([block], compiled=True, recomputed=True):
        for size in [*range(2, 12)] * 2:
            block(torch.ones(size, requires_grad=True)).sum().backward()
    assert shapes == [[(size,)] for size in range(2, 12)]


def test_the_progress_line_gives_the_speed_and_the_time_left(tmp_path, capsys):
    trained(tmp_path)
    assert re.search(r"step 12 of 12, .* [\d.]+ clips/s, .*\d:\d\d left", capsys.readouterr().err)


def test_a_save_cut_short_leaves_the_one_before_in_force(tmp_path, monkeypatch):
    def cut_short(file, record):
        if record.get("step") == 8:
            next((tmp_path / "broken" / "step-0000008").glob("*.distcp")).write_bytes(b"half")
            raise KeyboardInterrupt
        write(file, record)

    write = snapshots.write_record
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(snapshots, "write_record", cut_short)
        trained(tmp_path / "broken")
    resumed, whole = trained(tmp_path / "broken"), trained(tmp_path / "whole")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("change", [{"accumulate": 4}, {"checkpoint_activations": True}])
def test_saving_memory_changes_no_weight(tmp_path, change):
    plain, frugal = trained(tmp_path / "plain"), trained(tmp_path / "frugal", **change)
    torch.testing.assert_close(frugal.blocks.state_dict(), plain.blocks.state_dict())


def test_bfloat16_rounds_differently_and_still_learns(tmp_path):
    plain, half = trained(tmp_path / "plain"), trained(tmp_path / "half", precision="bfloat16")
    assert half.validate() != plain.validate()
    assert half.validate()["error"] == pytest.approx(plain.validate()["error"], rel=0.2)


def test_the_best_weights_are_kept_and_older_snapshots_go(tmp_path):
    class Overfits(Regression):
        def validate(self):
            return {"error": abs(self.passes.item() - 8)}

    assert trained(tmp_path, Overfits()).passes == 8
    assert trained(tmp_path, Overfits()).passes == 8
    assert sorted(p.name for p in tmp_path.glob("step-*")) == ["step-0000008", "step-0000012"]


def test_starting_weights_are_kept_if_training_only_harms(tmp_path):
    harmed = trained(tmp_path, learning_rate=50, validate_first=True)
    torch.testing.assert_close(harmed.state_dict(), Regression().state_dict())


def test_steps_can_be_raised_or_lowered_on_resume(tmp_path):
    train(Regression(), SETTINGS, tmp_path, deadline=0)
    train(Regression(), SETTINGS, tmp_path, deadline=0)
    trained(tmp_path, steps=1)
    trained(tmp_path, steps=5)
    assert list(Progress.read(tmp_path).history) == [2, 4, 5]


def test_a_loss_that_is_not_finite_stops_the_run_and_spoils_nothing(tmp_path):
    class Diverges(Regression):
        def forward(self, batch):
            return {"loss": super().forward(batch)["loss"] / (self.passes < 6)}

    with pytest.raises(CamViGError, match="loss became inf at step 6"):
        trained(tmp_path / "broken", Diverges(), save_minutes=0)
    assert trained(tmp_path / "broken").validate() == trained(tmp_path / "whole").validate()


def test_a_snapshot_of_another_model_or_a_newer_version_is_refused(tmp_path):
    trained(tmp_path, steps=1)
    with pytest.raises(CamViGError, match="another model"):
        trained(tmp_path, Regression(width=8))
    (tmp_path / "progress.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(CamViGError, match="version 99"):
        trained(tmp_path)


def test_a_batch_that_does_not_divide_is_refused(tmp_path):
    with pytest.raises(CamViGError, match="multiple"):
        trained(tmp_path, accumulate=3)


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_a_full_disk_or_ctrl_c_in_a_save_leaves_only_the_snapshot_before(
    tmp_path, monkeypatch, full_disk
):
    folder = tmp_path / "broken"
    train(Regression(), SETTINGS, folder, deadline=0)
    with full_disk(8000), pytest.raises(CamViGError, match="disk may be full"):
        trained(folder)
    for owner, method in ((FileSystemWriter, "finish"), (FileSystemReader, "read_data")):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, method, interrupt)
            trained(folder)
    assert [place.name for place in folder.glob("step-*")] == ["step-0000001"]
    assert trained(folder).validate() == trained(tmp_path / "whole").validate()


def test_a_full_disk_spoils_no_sample(tmp_path, full_disk):
    trained(tmp_path, steps=1)
    sample = (tmp_path / "sample.gif").read_bytes()
    with full_disk(len(sample) // 2), pytest.raises(OSError):
        trained(tmp_path, steps=2)
    assert (tmp_path / "sample.gif").read_bytes() == sample


def test_a_foreign_snapshot_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    trained(tmp_path, steps=1)
    (tmp_path / "step-0000001" / ".metadata").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(CamViGError, match="step-0000001"):
        trained(tmp_path)
    assert not (tmp_path / "sprung").exists()


def test_a_snapshot_that_is_cut_short_is_named(tmp_path):
    trained(tmp_path, steps=1)
    rng = random.Random(0)
    for file in sorted((tmp_path / "step-0000001").iterdir()):
        whole = file.read_bytes()
        for _ in range(4):
            file.write_bytes(whole[: rng.randrange(len(whole))])
            with pytest.raises(CamViGError, match="step-0000001 is damaged"):
                trained(tmp_path)
        file.write_bytes(whole)


@pytest.mark.parametrize(
    "change",
    [{"version": 1e999}, {"step": "x"}, {"step": -1}, {"history": []}, {"history": {"1": {}}}],
)
def test_damaged_progress_is_named(tmp_path, change):
    record = {"version": 1, "step": 1, "history": {}} | change
    (tmp_path / "progress.json").write_text(json.dumps(record))
    with pytest.raises(CamViGError, match=r"progress\.json is damaged"):
        Progress.read(tmp_path)


def test_a_flipped_bit_in_a_snapshots_weights_is_noticed(tmp_path):
    weight = trained(tmp_path, steps=1).blocks[0].weight.detach().numpy().tobytes()
    file = next((tmp_path / "step-0000001").glob("*.distcp"))
    file.write_bytes(file.read_bytes().replace(weight, bytes([weight[0] ^ 1]) + weight[1:]))
    with pytest.raises(CamViGError, match="differs from what was written"):
        trained(tmp_path)
