import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from camvig_core.io.tensor_file import DamagedFile, TensorFile, write_tensors

TENSORS = {"a": torch.arange(6.0).view(2, 3), "b": torch.tensor(7), "c": torch.ones(2).bool()}
KINDS = [torch.bool, torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float32]


def content(file):
    stored = TensorFile(file)
    return stored.metadata, {k: (v.dtype, v.shape, v.tolist()) for k, v in stored.read().items()}


@given(st.sampled_from(KINDS), st.lists(st.integers(0, 3), max_size=3), st.text())
def test_any_tensor_and_text_come_back(tmp_path_factory, kind, shape, note):
    file = tmp_path_factory.mktemp("tensors") / "a.safetensors"
    tensor = torch.randint(5, shape).to(kind).permute(*[list(reversed(range(len(shape))))])
    write_tensors(file, {"one": tensor, "shared": tensor}, note=note)
    expected = kind, tensor.shape, tensor.tolist()
    assert content(file) == ({"note": note}, {"one": expected, "shared": expected})


def test_every_flipped_bit_is_refused_or_changes_nothing(tmp_path):
    file = tmp_path / "a.safetensors"
    write_tensors(file, TENSORS, version="1")
    whole, expected = file.read_bytes(), content(file)
    with file.open("rb+", buffering=0) as stream:
        for bit in range(8 * len(whole)):
            flipped = bytearray(whole)
            flipped[bit // 8] ^= 1 << bit % 8
            stream.seek(0)
            stream.write(flipped)
            try:
                assert content(file) == expected, bit
            except DamagedFile:
                continue


def test_a_file_cut_anywhere_is_refused(tmp_path):
    write_tensors(tmp_path / "a", TENSORS)
    whole = (tmp_path / "a").read_bytes()
    for length in range(0, len(whole), 7):
        (tmp_path / "a").write_bytes(whole[:length])
        with pytest.raises(DamagedFile):
            content(tmp_path / "a")


def test_a_file_with_no_checksums_opens(tmp_path):
    save_file(TENSORS, tmp_path / "old", {"version": "1"})
    write_tensors(tmp_path / "new", TENSORS, version="1")
    assert content(tmp_path / "old") == content(tmp_path / "new")


def test_others_can_read_it_as_they_can_any_new_file(tmp_path):
    write_tensors(tmp_path / "a", TENSORS)
    (tmp_path / "b").touch()
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "b").stat().st_mode
