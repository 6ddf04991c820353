import json
import os
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from camvig_core import CamViGError
from camvig_core.io import tensor_file
from camvig_trainer.data import shards
from camvig_trainer.data.shards import Clip, ClipSet, write_shards
from camvig_trainer.run.workers import CAN_FORK

TWICE = {"value": (torch.int64, [(1,)])}


def twice(index):
    return {"value": torch.tensor([2 * index])}


def plain(value):
    photo = torch.full((224, 224, 3), value, dtype=torch.uint8)
    return Clip(photo, photo[:64, :64].expand(5, -1, -1, -1), torch.zeros(5, 64, 64, 2))


def test_a_dataset_resumes_and_derives_each_thing_once(tmp_path):
    made = []

    def shard(number):
        made.append(number)
        return [plain(2 * number), plain(2 * number + 1)]

    write_shards(tmp_path, 1, shard)
    dataset = write_shards(tmp_path, 3, shard)
    assert made == [0, 1, 2]
    assert [int(clip.photo.max()) for clip in dataset] == list(range(6))
    dataset.derived("twice", TWICE, twice)
    assert dataset.derived("twice", TWICE, None).read(5, "value") == 10


def test_a_shard_is_opened_once_and_a_tensor_is_checked_once_and_never_copied(
    tmp_path, monkeypatch
):
    clips = write_shards(tmp_path, 1, lambda _: [plain(1), plain(2)])
    opened, checked = Mock(wraps=shards.safe_open), Mock(wraps=tensor_file._checksum)
    monkeypatch.setattr(shards, "safe_open", opened)
    monkeypatch.setattr(tensor_file, "_checksum", checked)
    photos = [clips.read(number % 2, "photo") for number in range(10)]
    assert (opened.call_count, checked.call_count) == (1, 2)
    assert len({photo.data_ptr() for photo in photos}) == 2


@pytest.mark.skipif(not CAN_FORK, reason="workers are forked")
@pytest.mark.parametrize(("on_device", "makers"), [(False, 3), (True, 1)])
def test_cpu_work_is_spread_over_the_cores(tmp_path, monkeypatch, on_device, makers):
    monkeypatch.setattr("camvig_trainer.run.workers.spare_cores", lambda: 2)
    shards.fill(tmp_path, 9, lambda n: [{"value": torch.tensor([n, os.getpid()])}], on_device)
    made = shards.ShardSet(tmp_path, {"value": (torch.int64, [(2,)])})
    numbers, pids = zip(*(made.read(n, "value").tolist() for n in range(9)), strict=True)
    assert numbers == tuple(range(9)) and len(set(pids)) == makers


def test_a_network_is_given_batches(tmp_path):
    clips = write_shards(tmp_path, 1, lambda _: [plain(1)] * 10)
    network = Mock(wraps=lambda indices: {"value": 2 * torch.tensor(indices)[:, None]})
    doubled = clips.derived_in_batches("twice", TWICE, network)
    assert [doubled.read(n, "value") for n in range(10)] == list(range(0, 20, 2))
    assert network.call_count == 2


@given(st.integers(0, 600), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_shard_reads_or_is_refused(tmp_path_factory, at, damage, cut):
    folder = tmp_path_factory.mktemp("shards")
    file = write_shards(folder, 1, lambda _: [plain(1), plain(2)]).files[0]
    whole = file.read_bytes()
    file.write_bytes(whole[:at] + damage + (b"" if cut else whole[at + len(damage) :]))
    try:
        read = list(ClipSet(folder))
    except CamViGError as error:
        assert str(folder) in str(error)
    else:
        assert [clip.photo.shape for clip in read] == [(224, 224, 3)] * 2


def test_a_flipped_pixel_is_noticed(tmp_path):
    file = write_shards(tmp_path, 1, lambda _: [plain(1)]).files[0]
    file.write_bytes(file.read_bytes()[:-1] + b"\3")
    with pytest.raises(CamViGError, match=r"clips-000000\.safetensors is damaged"):
        ClipSet(tmp_path)[0]


def test_a_newer_shard_is_refused(tmp_path):
    file = write_shards(tmp_path, 1, lambda _: [plain(1)]).files[0]
    tensors = {name: value.clone() for name, value in load_file(file).items()}
    save_file(tensors, file, {"camvig_clips": json.dumps({"version": 2, "count": 1})})
    with pytest.raises(CamViGError, match="newer CamViG"):
        ClipSet(tmp_path)


@pytest.mark.parametrize(
    "frames",
    [None, torch.zeros(5, 64, 64, 3), torch.zeros(17, 64, 64, 3).byte(), torch.zeros(9).byte()],
)
def test_a_shard_with_a_wrong_or_missing_tensor_is_named(tmp_path, frames):
    clips = write_shards(tmp_path, 1, lambda _: [replace(plain(1), frames=frames)])
    with pytest.raises(CamViGError, match="clips-000000"):
        clips.read(0, "frames")


def test_what_was_derived_from_a_shard_of_another_length_is_refused(tmp_path):
    clips = write_shards(tmp_path, 1, lambda _: [plain(1), plain(2)])
    clips.derived("twice", TWICE, twice)
    clips.files[0].unlink()
    with pytest.raises(CamViGError, match="twice"):
        write_shards(tmp_path, 1, lambda _: [plain(1)]).derived("twice", TWICE, None)


@pytest.mark.parametrize("value", [torch.tensor([1, 2]), torch.tensor([0.5])])
def test_a_derived_tensor_of_another_shape_or_type_is_named(tmp_path, value):
    clips = write_shards(tmp_path, 1, lambda _: [plain(1)])
    with pytest.raises(CamViGError, match=r"twice.clips-000000"):
        clips.derived("twice", TWICE, lambda _: {"value": value}).read(0, "value")
