"""Run as a script by torchrun, this file is also the worker."""

import dataclasses
import runpy
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from camvig_trainer.data.shards import ShardSet, fill
from camvig_trainer.run.loop import train
from camvig_trainer.run.parallel import backend_for, full_tensor
from camvig_trainer.run.snapshots import Progress

toy = runpy.run_path(str(Path(__file__).with_name("test_loop.py")))
Regression, SETTINGS = toy["Regression"], toy["SETTINGS"]
WAYS = {
    "ddp": {"accumulate": 2},
    "fsdp": {"accumulate": 2, "shard": True, "checkpoint_activations": True},
    "undivided": {},
}


class ValidatesBlocks(Regression):
    """Like the MAGVIT stage, it validates without calling the task itself."""

    def validate(self):
        return {"error": self.forward(self.batch(range(-32, 0)))["loss"].item()}


def work(folder):
    dist.init_process_group("gloo")
    for way, changes in WAYS.items():
        settings = dataclasses.replace(SETTINGS, **changes)
        task = Regression()
        task.divisible = way != "undivided"
        train(task, settings, folder / way)
        weights = {name: full_tensor(w) for name, w in task.blocks.state_dict().items()}
        torch.save(weights, folder / f"{way}{dist.get_rank()}.pt")
        if way == "fsdp":
            assert task.blocks[0].weight.to_local().shape == (8, 3)
            for _ in range(2):
                # Only one clock has run out, and both processes must stop.
                train(Regression(), settings, folder / "begun", deadline=1e18 * dist.get_rank())
    mixed = ValidatesBlocks()
    mixed.blocks[0].register_forward_hook(lambda block, *_: kinds.add(block.weight.dtype))
    kinds, settings = set(), dataclasses.replace(SETTINGS, shard=True, precision="bfloat16")
    train(mixed, dataclasses.replace(settings, validate_first=True), folder / "mixed")
    assert kinds == {torch.bfloat16, torch.float32}  # in training, and in validation
    assert mixed.blocks[0].weight.dtype == torch.float32
    fill(folder / "shards", 5, lambda _: [{"rank": torch.tensor(dist.get_rank())}])
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def runs(tmp_path_factory, torchrun):
    folder = tmp_path_factory.mktemp("runs")
    torchrun(__file__, str(folder))
    alone = Regression()
    return folder, alone, train(alone, SETTINGS, folder / "alone")


@pytest.mark.parametrize("way", WAYS)
def test_two_processes_match_one_at_the_same_global_batch(runs, way):
    folder, alone, progress = runs
    torch.testing.assert_close(Progress.read(folder / way).history, progress.history)
    for rank in range(2):
        weights = torch.load(folder / f"{way}{rank}.pt")
        torch.testing.assert_close(weights, alone.blocks.state_dict(), check_device=False)


def test_sharded_mixed_precision_learns_as_float32_does(runs):
    error = Progress.read(runs[0] / "mixed").history[12]["error"]
    assert error == pytest.approx(runs[2].history[12]["error"], rel=0.2)


def test_the_processes_share_out_the_shards(runs):
    made = ShardSet(runs[0] / "shards", {"rank": (torch.int64, [()])})
    assert [made.read(n, "rank") for n in range(5)] == [0, 0, 1, 0, 1]


def test_one_process_finishes_what_two_sharded_ones_began(runs):
    folder, alone, _ = runs
    assert Progress.read(folder / "begun").step == 2
    task = Regression()
    train(task, SETTINGS, folder / "begun")
    torch.testing.assert_close(task.blocks.state_dict(), alone.blocks.state_dict())


@pytest.mark.parametrize("present", [False, True])
def test_nccl_is_asked_for_only_where_torch_has_it(monkeypatch, present):
    monkeypatch.setattr(dist, "is_nccl_available", lambda: present)
    assert ("nccl" in backend_for(torch.device("cuda"))) == present


if __name__ == "__main__":
    work(Path(sys.argv[1]))
