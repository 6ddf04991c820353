import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from camvig_core.camera.poses import assemble
from camvig_core.errors import CamViGError
from camvig_trainer.scenes.splats import raster
from camvig_trainer.scenes.splats.gaussians import SH_0, Gaussians, colours, read_gaussians
from camvig_trainer.scenes.splats.source import SplatSource

PLAIN = {"x": 0, "y": 0, "z": 2, "f_dc_0": 1, "f_dc_1": 0, "f_dc_2": -1, "opacity": 0}
PLAIN |= {f"scale_{n}": -2 for n in range(3)} | {f"rot_{n}": 2 * (n == 0) for n in range(4)}


def ply(encoding="binary_little_endian", kind="float", **elements):
    header, body = f"ply\nformat {encoding} 1.0\ncomment made by a test\n", b""
    for name, columns in elements.items():
        rows = np.atleast_2d(np.stack(np.broadcast_arrays(*columns.values()), -1))
        packed = "packed_color" in columns
        header += f"element {name} {len(rows)}\n"
        header += "".join(f"property {'uint' if packed else kind} {key}\n" for key in columns)
        if encoding == "ascii":
            body += "".join(" ".join(map(str, row)) + "\n" for row in rows.tolist()).encode()
        else:
            order = ">" if "big" in encoding else "<"
            code = "u4" if packed else "f4" if kind == "float" else "f8"
            body += rows.astype(order + code).tobytes()
    return f"{header}end_header\n".encode() + body


def compressed():
    ranges = {f"min_{a}": 0 for a in "xyz"} | {"max_x": 2, "max_y": 4, "max_z": 8}
    ranges |= {f"{end}_scale_{a}": v for a in "xyz" for end, v in (("min", -1), ("max", 0))}
    vertex = {
        "packed_position": 2047 << 21 | 2047,
        "packed_rotation": 2 << 30 | 1023 << 20 | 512 << 10 | 512,
        "packed_scale": 1023 << 11,
        "packed_color": 0xFF003380,
    }
    return ply(chunk=ranges, vertex=vertex)


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "scene.ply").write_bytes(content)
        return read_gaussians(tmp_path / "scene.ply")

    return read


def flat_colour(splats):
    return (0.5 + SH_0 * splats.harmonics[0, 0]).tolist()


@pytest.mark.parametrize(
    "content",
    [
        ply(vertex=PLAIN),
        ply("binary_big_endian", "double", vertex=dict(reversed(PLAIN.items()))),
        b"\xef\xbb\xbf" + ply("ascii", vertex=PLAIN).replace(b"\n", b" \r\n\r\n"),
        ply(vertex=PLAIN).replace(b"end_h", b"element face 0\nproperty list uchar int v\nend_h"),
    ],
)
def test_every_encoding_reads_alike(read, content):
    splats = read(content)
    assert splats.means.tolist() == [[0, 0, 2]] and splats.quaternions.tolist() == [[1, 0, 0, 0]]
    assert splats.opacities == 0.5 and splats.scales.numpy() == pytest.approx(np.exp(-2))
    assert flat_colour(splats) == pytest.approx([0.7821, 0.5, 0.2179], abs=1e-4)


@pytest.mark.parametrize(("count", "degree"), [(0, 0), (9, 1), (24, 2), (45, 3)])
def test_harmonics_are_stored_channel_by_channel(read, count, degree):
    rest = {f"f_rest_{n}": n for n in sorted(range(count), key=str)}
    splats = read(ply(vertex=PLAIN | rest))
    assert splats.degree == degree
    assert splats.harmonics[0, 1:].T.flatten().tolist() == list(range(count))


def test_byte_colours_stand_in_for_harmonics(read):
    columns = {key: value for key, value in PLAIN.items() if "f_dc" not in key}
    splats = read(ply(vertex=columns | {"red": 255, "green": 51, "blue": 0}))
    assert flat_colour(splats) == pytest.approx([1, 0.2, 0], abs=1e-6)


def test_infinite_opacity_is_kept_and_nonsense_is_dropped(read):
    splats = read(ply(vertex=PLAIN | {"opacity": [np.inf, 0, 0], "x": [7, np.nan, 1e30]}))
    assert splats.opacities.tolist() == [1] and splats.means[0, 0] == 7


def test_a_vast_splat_does_not_spoil_the_picture(read):
    splats = read(ply(vertex=PLAIN | {"scale_0": [-2, 34], "rot_3": 1}))
    assert np.isfinite(raster.render_splats(splats, 0.01, np.eye(4), np.ones(2), 8).rgb).all()


def test_the_compressed_layout(read):
    splats = read(compressed())
    assert splats.means.tolist() == [[2, 0, 8]]
    assert splats.scales.log()[0].tolist() == pytest.approx([-1, 0, -1])
    assert splats.quaternions[0].tolist() == pytest.approx([0.7071, 0, 0.7071, 0], abs=1e-3)
    assert [*flat_colour(splats), *splats.opacities] == pytest.approx([1, 0, 0.2, 0.502], abs=1e-3)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (ply(vertex=PLAIN | {f"f_rest_{n}": 0 for n in range(10)}), "10 f_rest"),
        (ply(vertex={"x": 0, "y": 0, "z": 0}), "point cloud"),
        (ply(vertex=PLAIN)[:-1], "cut short"),
        (ply(vertex=PLAIN).replace(b"vertex 1", b"vertex 99999999999999"), "cut short"),
        (ply("ascii", vertex=PLAIN).replace(b"vertex 1", b"vertex 2"), "cut short"),
        (ply(vertex=PLAIN).replace(b"vertex 1", b"vertex 0"), "no splats"),
        (ply(vertex=PLAIN).replace(b"rot_3", b"other"), "lacks the property rot_3"),
        (ply(vertex=PLAIN | {"rot_0": 0}), "none of its splats"),
        (b"ply\nformat ascii 1.0\nelement face 1\nproperty list uchar int v\n", "mesh"),
        (b"ply\n" + b"comment\n" * 20_000, "header does not end"),
        (b"PK\x03\x04", "not a PLY"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_by_name(read, content, why):
    with pytest.raises(CamViGError, match=rf"scene\.ply.*{why}"):
        read(content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    st.sampled_from([ply(vertex=PLAIN), ply("ascii", vertex=PLAIN), compressed()]),
    st.floats(0, 1),
    st.binary(max_size=4),
)
def test_a_damaged_file_is_refused_or_renders_finite_pixels(read, content, share, junk):
    at = int(share * len(content))
    try:
        splats = read(content[:at] + junk + content[at + max(1, len(junk)) :])
    except CamViGError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(raster.render_splats(splats, 0.01, np.eye(4), np.ones(2), 4).rgb).all()


@pytest.mark.parametrize("name", ["sixstars", "unit_cube_ascii", "supersplat_compressed"])
def test_files_from_real_tools(shared_data, name):
    expected = json.loads((shared_data / "cameras/expected.json").read_text())[
        f"splat_ply/{name}.ply"
    ]
    splats = read_gaussians(shared_data / f"cameras/splat_ply/{name}.ply")
    assert (len(splats.means), splats.degree) == (expected["n_splats"], expected["sh_degree"])
    ours = {"xyz": splats.means[0], "scale": splats.scales[0], "opacity": splats.opacities[0]}
    ours |= {"rgb_dc": flat_colour(splats), "quat_wxyz_raw": splats.quaternions[0]}
    for key, value in expected.get("first", {}).items():
        assert np.asarray(ours[key]) == pytest.approx(value, abs=1e-4)


def test_the_harmonics_match_scipy():
    directions = Rotation.random(20, 0).apply([0, 0, 1])
    polar, azimuth = np.arccos(directions[:, 2]), np.arctan2(directions[:, 1], directions[:, 0])
    orders = [(degree, m) for degree in range(4) for m in range(-degree, degree + 1)]
    for number, (degree, m) in enumerate(orders):
        value = sph_harm_y(degree, abs(m), polar, azimuth) * (np.sqrt(2) if m else 1)
        harmonics = torch.zeros(20, 16, 3)
        harmonics[:, number] = 0.1
        ours = (colours(harmonics, torch.tensor(directions).float())[:, 0] - 0.5) * 10
        assert ours.numpy() == pytest.approx(value.imag if m < 0 else value.real, abs=1e-5)


def blobs(means, scales, rgb, turn=(1.0, 0, 0, 0)):
    count = len(means)
    harmonics = (torch.tensor(rgb)[:, None] - 0.5) / SH_0
    quaternions = torch.tensor(turn).float().expand(count, 4)
    return Gaussians(
        torch.tensor(means), quaternions, torch.tensor(scales), torch.ones(count), harmonics
    )


def test_a_splat_lands_where_geometry_says_with_its_own_shape():
    turn = Rotation.from_euler("z", 30, degrees=True)
    splats = blobs([[0.3, 0, 3.0]], [[0.3, 0.1, 0.0]], [[0.0] * 3], turn.as_quat()[[3, 0, 1, 2]])
    camera = assemble(np.eye(3), (0, 0.3, -1))
    ink = 1 - raster.render_splats(splats, 0.1, camera, np.array([1, 1]), 60).rgb[..., 0].flatten()
    at = np.indices((60, 60))[::-1].reshape(2, -1) + 0.5
    assert np.average(at, 1, ink) == pytest.approx([34.5, 25.5], abs=0.02)
    axes = turn.as_matrix()[:2, :2] * [0.3, 0.1] * 15
    spread = np.cov(at, aweights=ink, bias=True)
    assert spread == pytest.approx(axes @ axes.T + 0.3 * np.eye(2), rel=0.04)


def test_near_splats_hide_far_ones_and_those_behind_are_unseen(monkeypatch):
    splats = blobs(
        [[0, 0, 4.0], [0, 0, -1], [0, 0, 2]], [[0.3] * 3] * 3, np.eye(3, dtype="f").tolist()
    )
    view = raster.render_splats(splats, 0.1, np.eye(4), np.ones(2), 17)
    assert view.rgb[8, 8] == pytest.approx([0, 0, 1], abs=0.01)
    assert view.depth[8, 8] == pytest.approx(2, abs=0.01) and np.isinf(view.depth[0, 0])
    monkeypatch.setattr(raster, "BATCH", 1)
    batched = raster.render_splats(splats, 0.1, np.eye(4), np.ones(2), 17)
    assert batched.rgb == pytest.approx(view.rgb, abs=2e-3)


def test_splats_with_two_scales_are_flat_discs(read):
    discs = read(ply(vertex={key: value for key, value in PLAIN.items() if key != "scale_2"}))
    from_the_side = assemble(Rotation.from_euler("y", 90, degrees=True).as_matrix(), (-2, 0, 2))
    face, edge = (
        (raster.render_splats(discs, 0.1, camera, np.ones(2), 64).rgb[..., 2] < 0.9).any(0).sum()
        for camera in (np.eye(4), from_the_side)
    )
    assert edge <= 2 and face > 12


def test_gsplat_is_given_its_documented_shapes(monkeypatch):
    def rasterization(means, quats, scales, opacities, colors, viewmats, Ks, width, height, **more):
        assert colors.shape == (1, (more["sh_degree"] + 1) ** 2, 3) and opacities.shape == (1,)
        assert viewmats.shape == (1, 4, 4) and Ks.tolist() == [[[8, 0, 2], [0, 6, 2], [0, 0, 1]]]
        return torch.zeros(1, height, width, 4), torch.ones(1, height, width, 1), {}

    monkeypatch.setitem(sys.modules, "gsplat", SimpleNamespace(rasterization=rasterization))
    splats = blobs([[0, 0, 2.0]], [[1.0] * 3], [[1.0] * 3])
    layers = raster._with_gsplat(splats, 0.1, torch.eye(4), torch.tensor([8.0, 6]), 4)
    assert layers[0, 0].tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("kernels", [None, "built"])
def test_gsplat_counts_only_if_it_has_its_kernels(monkeypatch, kernels):
    monkeypatch.setitem(sys.modules, "gsplat.cuda._backend", SimpleNamespace(_C=kernels))
    assert raster.has_gsplat.__wrapped__() == bool(kernels)


@pytest.mark.parametrize("view", ["within", "around"])
def test_a_globe_of_splats_is_filmed_with_no_cameras(tmp_path, view):
    x, y, z = Rotation.random(500, 0).apply([0, 0, 3]).T
    walls = {"x": x, "y": y, "z": z, "opacity": 5, "f_dc_0": np.sin(5 * x)}
    (tmp_path / "room.ply").write_bytes(
        ply(vertex=PLAIN | walls | {f"scale_{n}": -1.2 for n in range(3)})
    )
    source = SplatSource(path=str(tmp_path / "room.ply"), clips=1, held_out=1, view=view)
    source.check()
    clip = source.build(tmp_path, 0).train[0][0]
    assert (
        clip.poses is not None
        and (clip.nearness > 0.5).float().mean() > 0.5
        and clip.photo[..., 0].float().std() > 9
    )
    with pytest.raises(CamViGError, match="absent"):
        replace(source, cameras=str(tmp_path / "absent")).check()
