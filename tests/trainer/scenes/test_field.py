import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from camvig_core.errors import CamViGError
from camvig_trainer.scenes.field.camera import render_field
from camvig_trainer.scenes.field.grid import SparseGrid
from camvig_trainer.scenes.field.landmarks import find_landmarks
from camvig_trainer.scenes.field.photos import load_photo, read_capture
from camvig_trainer.scenes.field.radiance import CHANNELS, RadianceField, sum_ahead

FOCAL = np.array([1.0, 1.0])


def view_of(field, camera, size):
    return render_field(field, camera[None], FOCAL[None], size)[0]


def value_at(grid, points):
    return grid(*grid.stencil(grid.cell_of(points), points.frac()))


@given(st.integers(0, 1000), st.sampled_from([1, 2]))
def test_regridding_keeps_the_function_on_the_kept_cells(seed, split):
    torch.manual_seed(seed)
    grid = SparseGrid(torch.rand(4, 6, 2) < 0.8, 3)
    grid.values.data.normal_()
    keep = torch.rand(4, 6, 2) < 0.6
    cells = (keep & grid.live).nonzero()
    points = cells + torch.rand(len(cells), 3) * 0.99
    finer = grid.regridded(keep, split)
    assert finer.live.sum() == len(cells) * split**3
    torch.testing.assert_close(value_at(finer, points * split), value_at(grid, points))


def test_the_grids_own_gradient_matches_autograd():
    torch.manual_seed(0)
    grid = SparseGrid(torch.ones(2, 2, 2, dtype=torch.bool), 2)
    grid.values.data.normal_()
    points = torch.rand(40, 3) * 2
    rows, shares = grid.stencil(grid.cell_of(points), points.frac())
    plain = (grid.values[rows] * shares[..., None]).sum(1)
    ours, theirs = (
        torch.autograd.grad(each.square().sum(), grid.values)
        for each in (grid(rows, shares), plain)
    )
    torch.testing.assert_close(ours, theirs)


def test_sums_start_again_on_each_ray():
    sums = sum_ahead(torch.tensor([1.0, 2, 3, 4, 5]), torch.tensor([0, 0, 0, 3, 3]))
    assert sums.tolist() == [0, 1, 3, 0, 4]


def test_a_lone_slab_is_found_at_its_depth_and_the_rest_is_sky():
    live = torch.zeros(40, 40, 40, dtype=torch.bool)
    live[20:, :, 28:31] = True  # x > 0, and from z = 0.5 of the box
    field = RadianceField(torch.eye(4)[:3], SparseGrid(live, CHANNELS))
    field.grid.values.data[:, 0] = 3
    view = view_of(field, np.eye(4), 8)
    assert view.depth[:, 4:] == pytest.approx(0.53, abs=0.035)
    assert np.isinf(view.depth[:, :4]).all() and (view.rgb[:, :4] == 1).all()
    assert np.isinf(view_of(field, np.diag([-1.0, 1, -1, 1]), 2).depth).all()


def test_landmarks_lie_on_the_surfaces(capture):
    z = find_landmarks([load_photo(view, 96) for view in read_capture(capture)]).points[:, 2]
    assert np.mean(np.minimum(abs(z / 2 - 1), abs(z / 4 - 1)) < 0.1) > 0.9


def test_photos_that_do_not_belong_to_their_poses_are_refused(capture):
    photos = [load_photo(view, 64) for view in read_capture(capture)]
    blank = [replace(each, rgba=0 * each.rgba) for each in photos]
    with pytest.raises(CamViGError, match="line up"):
        find_landmarks(blank)


def test_a_fit_predicts_held_out_photos_and_true_depth(fitted, truth):
    _, folder = fitted
    scores = json.loads((folder / "field.json").read_text())
    assert list(scores["held_out"]) == ["images/0000.png", "images/0008.png"]
    assert scores["psnr"] > 5 - 10 * np.log10(truth.texture.var())  # 5 dB over the mean colour
    field = RadianceField.load(folder / "field.safetensors")
    depth, true = (
        view_of(field, np.eye(4), 32).depth,
        truth.render(np.eye(4), FOCAL, 32),
    )
    for surface in (2, 4):
        assert np.median(depth[abs(true.depth - surface) < 0.1]) == pytest.approx(surface, rel=0.07)


def test_a_batch_of_cameras_gives_each_ones_own_picture(fitted, truth):
    field = RadianceField.load(fitted[1] / "field.safetensors")
    focal = np.array([[1, 1], [0.8, 1.2], [2, 1.5]])
    for number, view in enumerate(render_field(field, truth.cameras[:3], focal, 8)):
        (alone,) = render_field(field, truth.cameras[number, None], focal[number, None], 8)
        np.testing.assert_allclose(view.rgb, alone.rgb, atol=1e-4)


def test_newer_and_broken_field_files_are_refused(fitted, tmp_path):
    good, file = fitted[1] / "field.safetensors", tmp_path / "other.safetensors"
    save_file(load_file(good), file, {"format": "camvig-field", "version": "2"})
    with pytest.raises(CamViGError, match="newer"):
        RadianceField.load(file)
    file.write_bytes(good.read_bytes()[:-9])
    with pytest.raises(CamViGError, match=r"other\.safetensors"):
        RadianceField.load(file)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        *product(
            ["box_from_world", "sides", "live", "values"],
            [lambda tensor: tensor[:1], lambda tensor: tensor * torch.nan],
        ),
        ("box_from_world", torch.zeros_like),
    ],
)
def test_a_field_with_a_wrong_tensor_is_refused(tmp_path, name, spoil):
    grid = SparseGrid(torch.ones(4, 4, 4, dtype=torch.bool), CHANNELS)
    RadianceField(torch.eye(4)[:3], grid).save(file := tmp_path / "field.safetensors")
    tensors = {key: value.clone() for key, value in load_file(file).items()}
    facts = {"format": "camvig-field", "version": "1"}
    save_file(tensors | {name: spoil(tensors[name])}, file, facts)
    with pytest.raises(CamViGError, match=r"field\.safetensors"):
        RadianceField.load(file)


def test_a_flipped_bit_in_a_field_is_noticed(tmp_path):
    file = tmp_path / "field.safetensors"
    RadianceField(torch.eye(4)[:3], SparseGrid(torch.ones(2, 2, 2).bool(), CHANNELS)).save(file)
    data = bytearray(file.read_bytes())
    data[-101] ^= 1
    file.write_bytes(data)
    with pytest.raises(CamViGError, match="is damaged"):
        RadianceField.load(file)
